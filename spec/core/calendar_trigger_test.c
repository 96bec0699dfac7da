/* A cron trigger with a plain C function, on the virtual clock. */
#include "core/calendar/calendar_trigger.h"
#include "core/calendar/wall_clock.h"
#include "testing.h"

#include <string.h>

#define MINUTE (60 * LSCHED_SECOND)
#define HOUR (60 * MINUTE)

extern const struct calendar_module lsched_calendar;

struct fixture {
    lsched *pool;
    struct zone_cache *zone_cache;
    struct trigger *trigger;
    lsched_id id;
    _Atomic uint64_t missed;
    lsched_nanos starts[8];
    size_t runs;
    bool released;
};

static void note_start(void *data, struct lsched_run *run) {
    struct fixture *fixture = data;
    if (trigger_begin(fixture->trigger, run) != TRIGGER_RUN) return;
    assert_true(fixture->runs < COUNT(fixture->starts));
    fixture->starts[fixture->runs++] = lsched_now(run->pool);
    trigger_end(fixture->trigger, run, NULL, 0);
}

static void count_missed(void *data, uint64_t runs) {
    ((struct fixture *)data)->missed += runs;
}

static void release(void *data) {
    struct fixture *fixture = data;
    trigger_release(fixture->trigger);
    fixture->released = true;
}

/* The wall clock starts at midnight on 1 January 1970. */
static void start(struct fixture *fixture, const char *expression, enum lsched_missed missed) {
    struct lsched_config settings = lsched_defaults();
    settings.virtual_clock = true;
    *fixture = (struct fixture){.zone_cache = zone_cache_new()};
    assert_int_equal(lsched_create(&settings, &fixture->pool), LSCHED_OK);

    struct calendar_config config = {.schedule = {&lsched_calendar,
                                                  zone_cache_find(fixture->zone_cache, "UTC"),
                                                  .expression = expression},
                                     .missed = missed};
    char problem[CRON_PROBLEM_SIZE];
    assert_int_equal(cron_parse(expression, strlen(expression), &config.schedule.cron, problem),
                     CRON_VALID);
    fixture->trigger = calendar_trigger_new(fixture->pool, &config);

    struct lsched_task task = {note_start, fixture, release, .kind = LSCHED_RECURRING};
    struct task_links links = {fixture->trigger, count_missed};
    assert_int_equal(task_schedule(fixture->pool, &task, links, &fixture->id), LSCHED_OK);
}

static void finish(struct fixture *fixture) {
    lsched_destroy(fixture->pool);
    assert_true(fixture->released);
    zone_cache_free(fixture->zone_cache);
}

TEST(runs_at_the_times_of_its_expression) {
    struct fixture fixture;
    start(&fixture, "15,45 1-2 * * *", LSCHED_MISSED_ONCE);
    lsched_advance(fixture.pool, 24 * HOUR);
    const lsched_nanos expected[] = {75 * MINUTE, 105 * MINUTE, 135 * MINUTE, 165 * MINUTE};
    assert_int_equal(fixture.runs, COUNT(expected));
    assert_memory_equal(fixture.starts, expected, sizeof expected);
    finish(&fixture);
}

TEST(follows_its_policy_when_the_clock_is_set_forward) {
    const size_t runs[] = {
        [LSCHED_MISSED_ALL] = 5, [LSCHED_MISSED_ONCE] = 1, [LSCHED_MISSED_SKIP] = 0};
    for (size_t policy = 0; policy < COUNT(runs); policy++) {
        struct fixture fixture;
        start(&fixture, "@hourly", (enum lsched_missed)policy);
        wall_clock_set_virtual(fixture.pool, 330 * MINUTE / LSCHED_MICROSECOND);
        lsched_advance(fixture.pool, 30 * MINUTE);
        assert_int_equal(fixture.runs, runs[policy] + 1);
        assert_int_equal(fixture.starts[runs[policy]], 30 * MINUTE);
        assert_int_equal(fixture.missed, 5 - runs[policy]);
        assert_int_equal(lsched_stats(fixture.pool).missed, 5 - runs[policy]);
        finish(&fixture);
    }
}

TEST(is_paused_and_resumed_like_any_task) {
    struct fixture fixture;
    start(&fixture, "@hourly", LSCHED_MISSED_ALL);
    lsched_pause(fixture.pool, fixture.id);
    lsched_advance(fixture.pool, 150 * MINUTE);
    lsched_resume(fixture.pool, fixture.id);
    lsched_advance(fixture.pool, HOUR);
    assert_int_equal(fixture.runs, 1);
    assert_int_equal(fixture.starts[0], 3 * HOUR);
    finish(&fixture);
}

TEST(ends_after_its_last_year) {
    struct fixture fixture;
    start(&fixture, "0 0 12 1 1 ? 1970", LSCHED_MISSED_ONCE);
    lsched_advance(fixture.pool, 24 * HOUR);
    assert_int_equal(fixture.runs, 1);
    assert_true(fixture.released);
    finish(&fixture);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_at_the_times_of_its_expression),
        cmocka_unit_test(follows_its_policy_when_the_clock_is_set_forward),
        cmocka_unit_test(is_paused_and_resumed_like_any_task),
        cmocka_unit_test(ends_after_its_last_year),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Cron and wall-clock tasks through the public calls. */
#include "api_testing.h"

#include <stdio.h>
#include <unistd.h>

#define DAY (24 * HOUR)
#define MARCH_27_2027 (INT64_C(1806105600) * LSCHED_SECOND)

struct starts {
    lsched_nanos times[8];
    size_t count;
    int releases;
};

static void note_start(void *data, struct lsched_run *run) {
    struct starts *starts = data;
    assert_true(starts->count < COUNT(starts->times));
    starts->times[starts->count++] = lsched_time(run->pool);
}

static void note_release(void *data) {
    ((struct starts *)data)->releases++;
}

#define assert_starts(starts, ...)                                                                 \
    do {                                                                                           \
        const lsched_nanos expected[] = {__VA_ARGS__};                                             \
        assert_int_equal((starts).count, COUNT(expected));                                         \
        assert_memory_equal((starts).times, expected, sizeof expected);                            \
    } while (0)

TEST(cron_follows_its_zone_into_summer_time) {
    lsched *pool = virtual_pool();
    struct starts named = {0}, prefixed = {0};
    assert_ok(lsched_set_time(pool, MARCH_27_2027));
    assert_true(lsched_cron(pool, "0 9 * * *", "europe/berlin", note_start, &named));
    assert_true(lsched_cron(pool, "CRON_TZ=Asia/Tokyo 0 12 * * SUN", NULL, note_start, &prefixed));
    lsched_advance(pool, 2 * DAY);
    assert_starts(named, MARCH_27_2027 + 8 * HOUR, MARCH_27_2027 + DAY + 7 * HOUR);
    assert_starts(prefixed, MARCH_27_2027 + DAY + 3 * HOUR);
    lsched_destroy(pool);
}

TEST(tasks_follow_a_clock_that_is_set) {
    lsched *pool = virtual_pool();
    struct starts hourly = {0}, once = {0}, skipped = {0};
    lsched_cron(pool, "@hourly", "UTC", note_start, &hourly);
    lsched_at(pool, 6 * HOUR + 1, note_start, &once);
    struct lsched_task task = {note_start, &skipped, .release = note_release};
    assert_ok(lsched_schedule_at(pool, HOUR, LSCHED_MISSED_SKIP, &task, NULL));
    assert_ok(lsched_set_time(pool, 5 * HOUR + HOUR / 2));
    lsched_advance(pool, HOUR);
    assert_starts(hourly, 5 * HOUR + HOUR / 2, 6 * HOUR);
    assert_starts(once, 6 * HOUR + LSCHED_MICROSECOND);
    assert_int_equal(skipped.count, 0);
    assert_int_equal(skipped.releases, 1);
    lsched_destroy(pool);
}

static void count_own(void *context, void *data, bool running) {
    (void)running;
    ((struct starts *)context)->releases -= context == data;
}

TEST(a_cron_task_is_steered_visited_and_released_like_any) {
    lsched *pool = virtual_pool();
    struct starts starts = {0};
    lsched_id id;
    struct lsched_task task = {note_start, &starts, .release = note_release};
    assert_ok(lsched_schedule_cron(pool, "@hourly", "UTC", LSCHED_MISSED_ONCE, &task, &id));
    assert_ok(lsched_trigger(pool, id));
    lsched_advance(pool, 0);
    assert_ok(lsched_pause(pool, id));
    lsched_advance(pool, 2 * HOUR + HOUR / 2);
    assert_ok(lsched_resume(pool, id));
    lsched_advance(pool, HOUR);
    assert_starts(starts, 0, 3 * HOUR);
    lsched_each(pool, count_own, &starts);
    assert_int_equal(starts.releases, -1);
    assert_true(lsched_cancel(pool, id));
    assert_int_equal(starts.releases, 0);
    lsched_destroy(pool);
}

static void retry_then_suspend(void *data, struct lsched_run *run) {
    note_start(data, run);
    size_t call = ((struct starts *)data)->count;
    run->resume_at = lsched_now(run->pool) + LSCHED_SECOND;
    if (call < 3) run->outcome = call == 1 ? LSCHED_RETRY : LSCHED_SUSPENDED;
    run->last = call == 4;
}

TEST(a_cron_run_can_retry_suspend_and_end_its_task) {
    lsched *pool = virtual_pool();
    struct starts starts = {0};
    lsched_cron(pool, "@hourly", "UTC", retry_then_suspend, &starts);
    lsched_advance(pool, DAY);
    assert_starts(starts, HOUR, HOUR + LSCHED_SECOND, HOUR + 2 * LSCHED_SECOND, 2 * HOUR);
    assert_true(lsched_is_idle(pool));
    lsched_destroy(pool);
}

TEST(a_real_time_runs_on_a_worker_and_not_early) {
    lsched *pool = real_pool();
    struct starts starts = {0};
    lsched_nanos time = lsched_time(pool) + 2 * LSCHED_MILLISECOND;
    assert_true(lsched_at(pool, time, note_start, &starts));
    assert_true(lsched_wait_idle(pool, LSCHED_NEVER));
    assert_int_equal(starts.count, 1);
    assert_true(starts.times[0] >= time);
    assert_true(lsched_cron(pool, "@yearly", NULL, note_start, &starts));
    assert_refused(lsched_set_time(pool, 0), LSCHED_INVALID, "virtual_clock");
    lsched_destroy(pool);
}

TEST(a_refusal_names_its_cause_and_releases_nothing) {
    static const char *const CASES[][3] = {
        {"61 * * * *", "UTC", "minute"},
        {"", "UTC", "is not valid"},
        {NULL, "UTC", "NULL"},
        {"@daily", "Mars/Olympus", "unknown time zone \"Mars/Olympus\""},
        {"CRON_TZ=Asia/Tokyo @daily", "UTC", "give only one zone"}};
    lsched *pool = virtual_pool();
    struct starts starts = {0};
    struct lsched_task task = {note_start, &starts, .release = note_release};
    for (size_t i = 0; i < COUNT(CASES); i++)
        assert_refused(
            lsched_schedule_cron(pool, CASES[i][0], CASES[i][1], LSCHED_MISSED_ONCE, &task, NULL),
            LSCHED_INVALID, CASES[i][2]);
    task.period = HOUR;
    assert_refused(lsched_schedule_at(pool, 0, LSCHED_MISSED_ONCE, &task, NULL), LSCHED_INVALID,
                   "period");
    task.period = 0;
    lsched_shutdown(pool);
    assert_refused(lsched_schedule_at(pool, 0, LSCHED_MISSED_ONCE, &task, NULL), LSCHED_SHUT_DOWN,
                   "shut down");
    lsched_destroy(pool);
    assert_int_equal(starts.releases, 0);
}

TEST(an_ambiguous_expression_is_taken_with_a_warning) {
    lsched *pool = virtual_pool();
    FILE *log = tmpfile();
    int saved = dup(STDERR_FILENO);
    dup2(fileno(log), STDERR_FILENO);
    bool taken = lsched_cron(pool, "0 0 9 ? * SAT", "UTC", note_start, NULL) &&
                 lsched_cron(pool, "0 0 9 ? * 6", "UTC", note_start, NULL);
    dup2(saved, STDERR_FILENO);
    close(saved);
    char line[512] = "";
    assert_true(taken && fseek(log, 0, SEEK_SET) == 0 && fgets(line, sizeof line, log));
    assert_non_null(strstr(line, "warning: the expression \"0 0 9 ? * 6\" is ambiguous"));
    fclose(log);
    lsched_destroy(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cron_follows_its_zone_into_summer_time),
        cmocka_unit_test(tasks_follow_a_clock_that_is_set),
        cmocka_unit_test(a_cron_task_is_steered_visited_and_released_like_any),
        cmocka_unit_test(a_cron_run_can_retry_suspend_and_end_its_task),
        cmocka_unit_test(a_real_time_runs_on_a_worker_and_not_early),
        cmocka_unit_test(a_refusal_names_its_cause_and_releases_nothing),
        cmocka_unit_test(an_ambiguous_expression_is_taken_with_a_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Deadlines given as instants. */
#include "testing.h"

struct record {
    int calls;
    lsched_nanos started;
    bool triggered;
};

static void note(void *data, struct lsched_run *run) {
    struct record *record = data;
    *record = (struct record){record->calls + 1, run->started, run->triggered};
}

static void put_off_until_50(void *data, struct lsched_run *run) {
    note(data, run);
    if (run->started >= 50) return;
    assert_int_equal(lsched_reschedule(run->pool, run->id, 1), LSCHED_ENDED);
    assert_int_equal(lsched_reschedule_at(run->pool, run->id, 50), LSCHED_OK);
    run->outcome = LSCHED_DEFERRED;
}

static lsched *virtual_pool(void) {
    struct lsched_config config = lsched_defaults();
    config.virtual_clock = true;
    lsched *pool = NULL;
    assert_int_equal(lsched_create(&config, &pool), LSCHED_OK);
    return pool;
}

TEST(a_task_waits_for_its_delay_and_its_instant) {
    lsched *pool = virtual_pool();
    struct record first = {0}, second = {0};
    lsched_schedule(pool, &(struct lsched_task){note, &first, .delay = 5, .not_before = 9}, NULL);
    lsched_schedule(pool, &(struct lsched_task){note, &second, .delay = 7, .not_before = 3}, NULL);
    lsched_advance(pool, 100);
    assert_int_equal(first.started, 9);
    assert_int_equal(second.started, 7);
    lsched_destroy(pool);
}

TEST(a_one_shot_can_put_itself_off) {
    lsched *pool = virtual_pool();
    struct record record = {0};
    lsched_after(pool, 10, put_off_until_50, &record);
    lsched_advance(pool, 100);
    assert_int_equal(record.calls, 2);
    assert_int_equal(record.started, 50);
    assert_int_equal(lsched_stats(pool).completed, 1);
    lsched_destroy(pool);
}

TEST(a_run_knows_if_it_was_triggered) {
    lsched *pool = virtual_pool();
    struct record record = {0};
    lsched_id id = lsched_every_delay(pool, 100, 100, note, &record);
    lsched_trigger(pool, id);
    lsched_advance(pool, 20);
    assert_true(record.triggered);
    lsched_reschedule_at(pool, id, 3);
    lsched_advance(pool, 0);
    assert_false(record.triggered);
    assert_int_equal(record.started, 20);
    lsched_destroy(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_task_waits_for_its_delay_and_its_instant),
        cmocka_unit_test(a_one_shot_can_put_itself_off),
        cmocka_unit_test(a_run_knows_if_it_was_triggered),
    };
    return cmocka_run_group_tests_name("deadline", tests, NULL, NULL);
}

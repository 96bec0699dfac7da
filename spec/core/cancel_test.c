/* Cancelling frees a task as early as is safe, and an old id harms nothing. */
#include "probe.h"

TEST(a_waiting_task_is_released_before_cancel_returns) {
    for (lsched_place place = LSCHED_HELD; place <= 2; place++) {
        struct probe *probe = schedule(ON(place), AFTER(MUCH_LATER));
        assert_true(lsched_cancel(pool, probe->id));
        assert_int_equal(probe->releases, 1);
        assert_int_equal(lsched_stats(pool).pending, 0);
        assert_true(lsched_is_idle(pool));
    }
}

TEST(a_run_in_progress_finishes_and_is_the_last) {
    struct probe *periodic = schedule(AT_RATE(1), .blocks = true);
    assert_starts(periodic);
    assert_true(lsched_cancel(pool, periodic->id));
    assert_false(lsched_cancel(pool, periodic->id));
    assert_int_equal(periodic->releases, 0);
    probe_unblock(periodic);
    assert_released(periodic);
    assert_int_equal(periodic->runs, 1);
}

TEST(a_task_cancelled_during_a_run_has_no_next_deadline) {
    struct probe *periodic = schedule(AT_RATE(SOON), .blocks = true);
    assert_starts(periodic);
    lsched_nanos due;
    assert_true(lsched_due(pool, periodic->id, &due));
    assert_true(lsched_cancel(pool, periodic->id));
    assert_false(lsched_due(pool, periodic->id, &due));
}

TEST(waiting_for_a_cancelled_task_outlasts_its_run) {
    struct probe *periodic = schedule(AT_RATE(SOON), .blocks = true);
    assert_starts(periodic);
    assert_true(lsched_cancel(pool, periodic->id));
    assert_false(lsched_wait(pool, periodic->id, SOON));
    probe_unblock(periodic);
    assert_true(lsched_wait(pool, periodic->id, GUARD_SECONDS * LSCHED_SECOND));
    assert_false(periodic->inside);
}

TEST(a_stale_id_does_not_reach_the_task_that_took_its_slot) {
    lsched_id stale = schedule(AFTER(MUCH_LATER))->id;
    assert_true(lsched_cancel(pool, stale));
    for (int i = 0; i < 200; i++) schedule(AFTER(MUCH_LATER));

    const lsched_id ids[] = {stale, 0, UINT64_MAX};
    for (size_t i = 0; i < COUNT(ids); i++) {
        lsched_nanos due;
        assert_false(lsched_cancel(pool, ids[i]));
        assert_false(lsched_due(pool, ids[i], &due));
        assert_int_equal(lsched_move(pool, ids[i], LSCHED_HOME), LSCHED_ENDED);
        lsched_wake(pool, ids[i]);
    }
    assert_int_equal(lsched_stats(pool).pending, 200);
}

TEST(a_cancel_that_races_the_start_loses_no_task) {
    uint64_t cancelled = 0;
    for (int i = 0; i < MAX_PROBES; i++) {
        struct probe *probe = schedule(AFTER(LSCHED_MICROSECOND * (i % 100)));
        if (i % 2) usleep(1);
        if (lsched_cancel(pool, probe->id))
            cancelled++;
        else
            assert_int_equal(probe->runs, 1);
    }
    assert_settles();
    assert_int_equal(lsched_stats(pool).cancelled, cancelled);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pool_test(a_waiting_task_is_released_before_cancel_returns),
        pool_test(a_run_in_progress_finishes_and_is_the_last),
        pool_test(a_task_cancelled_during_a_run_has_no_next_deadline),
        pool_test(waiting_for_a_cancelled_task_outlasts_its_run),
        pool_test(a_stale_id_does_not_reach_the_task_that_took_its_slot),
        pool_test(a_cancel_that_races_the_start_loses_no_task),
    };
    return cmocka_run_group_tests_name("cancel", tests, NULL, NULL);
}

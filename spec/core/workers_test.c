/* Threads start on demand, follow the configured size, and leave when idle. */
#include "probe.h"

static int workers(void) {
    return lsched_stats(pool).workers;
}

static void occupy_then_free(int count) {
    int first = probe_count;
    for (int i = 0; i < count; i++) occupy(LSCHED_ANY);
    assert_true(workers() >= count);
    for (int i = 0; i < count; i++) probe_unblock(&probes[first + i]);
}

TEST(no_thread_starts_until_a_task_needs_one) {
    configure(workers, 16);
    schedule(ON(LSCHED_HOME));
    schedule(ON(LSCHED_HELD));
    assert_int_equal(lsched_stats(pool).largest_workers, 0);
    assert_released(schedule(NOW));
    /* A second starts if the task arrives while the first is between two rests. */
    assert_in_range(lsched_stats(pool).largest_workers, 1, 2);
}

TEST(threads_start_up_to_the_limit_and_no_further) {
    struct probe *first = occupy(LSCHED_ANY);
    occupy(LSCHED_ANY);
    struct probe *third = schedule(NOW);
    linger();
    assert_int_equal(third->runs, 0);
    probe_unblock(first);
    assert_starts(third);
    assert_int_equal(lsched_stats(pool).largest_workers, 2);
}

TEST(growing_starts_a_task_that_was_waiting) {
    configure(workers, 1);
    occupy(LSCHED_ANY);
    struct probe *waiting = schedule(NOW);
    configure(workers, 2);
    assert_starts(waiting);
}

TEST(shrinking_disturbs_no_run) {
    configure(workers, 4);
    for (int i = 0; i < 4; i++) occupy(LSCHED_ANY);
    configure(workers, 1);
    assert_int_equal(workers(), 4);
    for (int i = 0; i < 4; i++) probe_unblock(&probes[i]);
    assert_eventually(workers() == 1);
    assert_starts(schedule(NOW));
    assert_int_equal(lsched_stats(pool).largest_workers, 4);
}

TEST(a_surplus_worker_stays_until_its_pinned_tasks_end) {
    struct probe *pinned = schedule(ON(2), AT_RATE(SOON));
    occupy(1);
    configure(workers, 1);
    int before = pinned->runs;
    assert_eventually(pinned->runs > before + 3);
    assert_true(lsched_cancel(pool, pinned->id));
    assert_eventually(workers() == 1);
}

TEST(a_free_periodic_task_outlives_its_surplus_worker) {
    struct probe *blocker = occupy(1), *periodic = schedule(AT_RATE(SOON));
    assert_starts(periodic);
    configure(workers, 1);
    probe_unblock(blocker);
    assert_eventually(periodic->place == 1 && workers() == 1);
}

TEST(idle_workers_stay_by_default) {
    occupy_then_free(2);
    assert_settles();
    linger();
    assert_int_equal(workers(), 2);
}

TEST(idle_workers_leave_after_keep_alive_and_come_back) {
    configure(keep_alive, SOON);
    for (int round = 0; round < 10; round++) {
        occupy_then_free(2);
        assert_eventually(workers() == 0);
    }
}

TEST(keep_alive_leaves_a_worker_for_a_distant_task) {
    configure(keep_alive, SOON);
    assert_starts(schedule(AFTER(30 * SOON)));
    assert_starts(schedule(ON(2), AFTER(30 * SOON)));
}

TEST(keep_alive_spares_a_worker_with_a_pinned_task) {
    configure(keep_alive, SOON);
    struct probe *pinned = schedule(ON(2), AFTER(MUCH_LATER));
    linger();
    assert_int_equal(workers(), 1);
    assert_true(lsched_cancel(pool, pinned->id));
    assert_eventually(workers() == 0);
}

TEST(zero_workers_run_tasks_on_one_thread_that_leaves) {
    configure(workers, 0);
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < 10; i++) schedule(AFTER(3 * SOON * i));
        assert_settles();
        assert_eventually(workers() == 0);
    }
    assert_int_equal(runs_so_far, 30);
    assert_int_equal(lsched_stats(pool).largest_workers, 1);
}

TEST(the_last_worker_leaves_when_its_distant_task_is_cancelled) {
    configure(workers, 0);
    struct probe *distant = schedule(AFTER(MUCH_LATER));
    linger();
    assert_true(lsched_cancel(pool, distant->id));
    assert_eventually(workers() == 0);
}

TEST(an_impossible_size_is_refused) {
    struct lsched_config config = lsched_get_config(pool);
    config.workers = -1;
    assert_int_equal(lsched_configure(pool, &config), LSCHED_INVALID);
    config.workers = LSCHED_MAX_WORKERS + 1;
    assert_int_equal(lsched_configure(pool, &config), LSCHED_INVALID);
    assert_int_equal(lsched_get_config(pool).workers, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pool_test(no_thread_starts_until_a_task_needs_one),
        pool_test(threads_start_up_to_the_limit_and_no_further),
        pool_test(growing_starts_a_task_that_was_waiting),
        pool_test(shrinking_disturbs_no_run),
        pool_test(a_surplus_worker_stays_until_its_pinned_tasks_end),
        pool_test(a_free_periodic_task_outlives_its_surplus_worker),
        pool_test(idle_workers_stay_by_default),
        pool_test(idle_workers_leave_after_keep_alive_and_come_back),
        pool_test(keep_alive_leaves_a_worker_for_a_distant_task),
        pool_test(keep_alive_spares_a_worker_with_a_pinned_task),
        pool_test(zero_workers_run_tasks_on_one_thread_that_leaves),
        pool_test(the_last_worker_leaves_when_its_distant_task_is_cancelled),
        pool_test(an_impossible_size_is_refused),
    };
    return cmocka_run_group_tests_name("workers", tests, NULL, NULL);
}

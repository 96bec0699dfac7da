/* No due task waits while a worker that may run it is idle. The blocked runs here do not end
 * before the test does, so a task that waited for one would never start. */
#include "probe.h"

static void assert_keeps_running(struct probe *periodic) {
    while (sem_trywait(&periodic->started) == 0) continue;
    for (int run = 0; run < 3; run++) assert_starts(periodic);
}

TEST(a_blocked_task_does_not_delay_a_new_one) {
    occupy(LSCHED_ANY);
    assert_starts(schedule(NOW));
    assert_starts(schedule(AFTER(SOON)));
}

TEST(the_leader_hands_on_before_it_blocks) {
    schedule(AFTER(10 * SOON), .blocks = true);
    assert_starts(schedule(AFTER(20 * SOON)));
}

TEST(tasks_due_together_spread_over_the_workers) {
    configure(workers, 8);
    for (int i = 0; i < 8; i++) schedule(AFTER(5 * SOON), .blocks = true);
    for (int i = 0; i < 8; i++) assert_starts(&probes[i]);
}

TEST(a_periodic_task_leaves_the_blocked_worker_it_last_ran_on) {
    struct probe *periodic = schedule(WITH_DELAY(SOON), .blocks = true);
    assert_starts(periodic);
    for (int round = 0; round < 50; round++) {
        /* Queued behind the run, so it takes that worker as soon as the run ends. */
        struct probe *blocker = schedule(ON(periodic->place), .blocks = true);
        probe_unblock(periodic);
        assert_starts(blocker);
        assert_starts(periodic);
        assert_int_not_equal(periodic->place, blocker->place);
        probe_unblock(blocker);
        assert_released(blocker);
    }
}

TEST(periodic_tasks_that_shared_a_worker_survive_one_that_blocks) {
    configure(workers, 1);
    struct probe *rate = schedule(AT_RATE(SOON)), *delay = schedule(WITH_DELAY(SOON));
    assert_starts(rate);
    assert_starts(delay);
    assert_starts(schedule(AT_RATE(SOON), .blocks = true));
    configure(workers, 2);
    assert_keeps_running(rate);
    assert_keeps_running(delay);
}

TEST(a_worker_with_pinned_tasks_runs_free_ones_when_no_other_can) {
    schedule(ON(2), AFTER(MUCH_LATER));
    occupy(1);
    assert_keeps_running(schedule(AT_RATE(SOON)));
}

TEST(a_free_task_gets_its_turn_on_a_worker_that_is_never_idle) {
    schedule(ON(2), WITH_DELAY(1));
    occupy(1);
    assert_starts(schedule(AFTER(SOON)));
}

TEST(a_suspended_run_frees_its_worker) {
    configure(workers, 1);
    struct probe *sleeper = schedule(.suspends = true);
    assert_starts(sleeper);
    assert_released(schedule(NOW));
    assert_int_equal(lsched_stats(pool).active, 1);
    lsched_wake(pool, sleeper->id);
    assert_released(sleeper);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pool_test(a_blocked_task_does_not_delay_a_new_one),
        pool_test(the_leader_hands_on_before_it_blocks),
        pool_test(tasks_due_together_spread_over_the_workers),
        pool_test(a_periodic_task_leaves_the_blocked_worker_it_last_ran_on),
        pool_test(periodic_tasks_that_shared_a_worker_survive_one_that_blocks),
        pool_test(a_worker_with_pinned_tasks_runs_free_ones_when_no_other_can),
        pool_test(a_free_task_gets_its_turn_on_a_worker_that_is_never_idle),
        pool_test(a_suspended_run_frees_its_worker),
    };
    return cmocka_run_group_tests_name("conservation", tests, NULL, NULL);
}

/* On the real clock nothing starts early and no task overlaps itself. Every probe checks both. */
#include "probe.h"

static void run_a_mixture(void) {
    configure(workers, 4);
    for (int i = 0; i < 40; i++) {
        schedule(AFTER(LSCHED_MICROSECOND * 300 * i));
        schedule(AT_RATE(LSCHED_MICROSECOND * 50 * (i + 1)), .times = 10);
        schedule(WITH_DELAY(LSCHED_MICROSECOND * 50 * (i + 1)), .times = 10);
    }
    assert_settles();
    assert_int_equal(runs_so_far, 840);
    assert_int_equal(lsched_stats(pool).completed, 840);
}

TEST(nothing_starts_early) {
    run_a_mixture();
}

TEST(nothing_starts_early_when_precise) {
    configure(precise, true);
    run_a_mixture();
}

TEST(an_overdue_task_waits_for_its_own_run) {
    struct probe *slow = schedule(AT_RATE(1), .blocks = true, .times = 3);
    for (int run = 1; run <= 3; run++) {
        assert_starts(slow);
        assert_released(schedule(AFTER(SOON)));
        assert_int_equal(slow->runs, run);
        probe_unblock(slow);
    }
    assert_released(slow);
}

TEST(a_fixed_delay_counts_from_the_end_of_a_run) {
    struct probe *slow = schedule(WITH_DELAY(10 * SOON), .blocks = true);
    assert_starts(slow);
    linger();
    probe_unblock(slow);
    assert_starts(slow);
}

TEST(an_earlier_deadline_wakes_the_leader) {
    struct probe *distant = schedule(AFTER(MUCH_LATER));
    linger();
    assert_starts(schedule(AFTER(SOON)));
    assert_int_equal(distant->runs, 0);
}

TEST(one_worker_runs_a_backlog_in_order) {
    configure(workers, 1);
    struct probe *blocker = occupy(LSCHED_ANY);
    for (int i = 0; i < 100; i++) schedule(NOW);
    probe_unblock(blocker);
    assert_settles();
    for (int i = 0; i < probe_count; i++) assert_int_equal(probes[i].order, i);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pool_test(nothing_starts_early),
        pool_test(nothing_starts_early_when_precise),
        pool_test(an_overdue_task_waits_for_its_own_run),
        pool_test(a_fixed_delay_counts_from_the_end_of_a_run),
        pool_test(an_earlier_deadline_wakes_the_leader),
        pool_test(one_worker_runs_a_backlog_in_order),
    };
    return cmocka_run_group_tests_name("timing", tests, NULL, NULL);
}

/* A task runs in its place and nowhere else. Every probe checks that it did not stray. */
#include "probe.h"

TEST(pinned_tasks_stay_on_their_workers) {
    configure(workers, 4);
    for (int i = 0; i < 16; i++) schedule(ON(i % 5), AT_RATE(SOON / 10), .times = 20);
    assert_settles();
    assert_int_equal(runs_so_far, 320);
}

TEST(a_pinned_task_waits_for_its_worker_though_another_is_idle) {
    struct probe *blocker = occupy(1), *pinned = schedule(ON(1));
    assert_released(schedule(AFTER(SOON)));
    assert_int_equal(pinned->runs, 0);
    probe_unblock(blocker);
    assert_starts(pinned);
}

TEST(a_held_task_runs_where_it_is_moved) {
    struct probe *held = schedule(ON(LSCHED_HELD));
    assert_released(schedule(AFTER(SOON)));
    assert_int_equal(held->runs, 0);
    assert_int_equal(lsched_move(pool, held->id, 2), LSCHED_OK);
    assert_starts(held);
    assert_int_equal(held->place, 2);
}

TEST(a_task_moved_during_a_run_makes_its_next_in_the_new_place) {
    struct probe *periodic = schedule(AT_RATE(1), .blocks = true);
    assert_starts(periodic);
    lsched_place other = periodic->place == 1 ? 2 : 1;
    assert_false(lsched_move_waiting(pool, periodic->id, other));
    assert_int_equal(lsched_move(pool, periodic->id, other), LSCHED_OK);
    linger();
    probe_unblock(periodic);
    assert_starts(periodic);
    assert_int_equal(periodic->place, other);
}

TEST(a_home_task_runs_only_when_served) {
    struct probe *home = schedule(ON(LSCHED_HOME));
    assert_released(schedule(AFTER(SOON)));
    assert_int_equal(home->runs, 0);
    assert_true(lsched_serve(pool, LSCHED_HOME, LSCHED_NEVER));
    assert_int_equal(home->place, LSCHED_HOME);

    schedule(ON(LSCHED_HOME), AFTER(MUCH_LATER));
    assert_false(lsched_serve(pool, LSCHED_HOME, LSCHED_NEVER));
}

TEST(home_is_listed_in_deadline_order_without_its_chores) {
    struct probe *last = schedule(ON(LSCHED_HOME), AFTER(7200 * LSCHED_SECOND));
    struct probe *first = schedule(ON(LSCHED_HOME));
    struct probe *middle = schedule(ON(LSCHED_HOME), AFTER(3600 * LSCHED_SECOND));
    schedule(ON(LSCHED_HOME), .task.chore = true);
    schedule(ON(LSCHED_HELD));
    void *listed[5] = {0}, *expected[5] = {first, middle, last};
    assert_int_equal(lsched_list_home(pool, listed, 2), 2);
    assert_null(listed[2]);
    assert_int_equal(lsched_list_home(pool, listed, 5), 3);
    assert_memory_equal(listed, expected, sizeof listed);
}

TEST(a_place_that_cannot_exist_is_refused) {
    assert_refused(LSCHED_INVALID, ON(LSCHED_MAX_WORKERS + 1));
    assert_refused(LSCHED_INVALID, ON(LSCHED_HELD - 1));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pool_test(pinned_tasks_stay_on_their_workers),
        pool_test(a_pinned_task_waits_for_its_worker_though_another_is_idle),
        pool_test(a_held_task_runs_where_it_is_moved),
        pool_test(a_task_moved_during_a_run_makes_its_next_in_the_new_place),
        pool_test(a_home_task_runs_only_when_served),
        pool_test(home_is_listed_in_deadline_order_without_its_chores),
        pool_test(a_place_that_cannot_exist_is_refused),
    };
    return cmocka_run_group_tests_name("pinning", tests, NULL, NULL);
}

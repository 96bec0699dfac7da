/* The two shutdowns, their policies, and destroying a pool that still has work. */
#include "probe.h"

#include <pthread.h>

static void assert_terminates(void) {
    assert_settles();
    assert_int_equal(lsched_state(pool), LSCHED_TERMINATED);
    assert_int_equal(worker_stops, worker_starts);
}

TEST(an_unused_pool_terminates_at_once_and_refuses_tasks) {
    assert_int_equal(lsched_state(pool), LSCHED_RUNNING);
    lsched_shutdown(pool);
    assert_int_equal(lsched_state(pool), LSCHED_TERMINATED);
    assert_refused(LSCHED_SHUT_DOWN, NOW);
    assert_int_equal(lsched_stats(pool).rejected, 1);
}

TEST(by_default_one_shots_run_and_periodic_tasks_are_cancelled) {
    configure(workers, 1);
    struct probe *running = schedule(AT_RATE(1), .blocks = true);
    assert_starts(running);
    struct probe *delayed = schedule(AFTER(20 * SOON)), *waiting = schedule(WITH_DELAY(SOON));
    lsched_shutdown(pool);
    assert_int_equal(waiting->releases, 1);
    assert_refused(LSCHED_SHUT_DOWN, NOW);
    assert_false(lsched_wait_idle(pool, SOON));
    assert_int_equal(lsched_state(pool), LSCHED_SHUTDOWN);

    probe_unblock(running);
    assert_terminates();
    assert_int_equal(running->runs, 1);
    assert_int_equal(delayed->runs, 1);
    assert_int_equal(waiting->runs, 0);
}

TEST(without_the_delayed_policy_only_what_is_due_runs) {
    configure(workers, 1);
    configure(delayed_after_shutdown, false);
    struct probe *blocker = occupy(LSCHED_ANY);
    struct probe *due = schedule(NOW), *distant = schedule(AFTER(MUCH_LATER));
    lsched_shutdown(pool);
    assert_int_equal(distant->releases, 1);
    probe_unblock(blocker);
    assert_terminates();
    assert_int_equal(due->runs, 1);
}

TEST(periodic_tasks_go_on_for_as_long_as_their_policy_says) {
    configure(periodic_after_shutdown, true);
    struct probe *periodic = schedule(AT_RATE(SOON));
    lsched_shutdown(pool);
    int before = periodic->runs;
    assert_eventually(periodic->runs > before + 3);
    configure(periodic_after_shutdown, false);
    assert_terminates();
}

TEST(cancelling_the_last_task_ends_a_shutdown) {
    struct probe *distant = schedule(AFTER(MUCH_LATER));
    lsched_shutdown(pool);
    linger();
    assert_true(lsched_cancel(pool, distant->id));
    assert_terminates();
}

struct task_scan {
    int waiting, running;
};

static void count_task(void *context, void *data, bool running) {
    (void)data;
    struct task_scan *task_scan = context;
    task_scan->running += running;
    task_scan->waiting += !running;
}

TEST(shutdown_now_cancels_all_that_waits_whatever_the_policies) {
    configure(workers, 1);
    configure(periodic_after_shutdown, true);
    struct probe *running = schedule(AT_RATE(1), .blocks = true);
    assert_starts(running);
    for (lsched_place place = LSCHED_HELD; place <= 1; place++) {
        schedule(ON(place));
        schedule(ON(place), AT_RATE(SOON));
    }
    struct task_scan task_scan = {0};
    lsched_shutdown_now(pool, count_task, &task_scan);
    assert_int_equal(task_scan.running, 1);
    assert_int_equal(task_scan.waiting, 8);
    for (int i = 1; i < probe_count; i++) assert_int_equal(probes[i].releases, 1);
    assert_refused(LSCHED_SHUT_DOWN, NOW);

    probe_unblock(running);
    assert_terminates();
    assert_int_equal(runs_so_far, 1);
}

TEST(a_chore_is_accepted_during_a_shutdown) {
    occupy(LSCHED_ANY);
    lsched_shutdown_now(pool, NULL, NULL);
    assert_released(schedule(.task.chore = true));
    assert_int_equal(runs_so_far, 2);
    assert_int_equal(lsched_stats(pool).completed, 0);
}

TEST(destroy_releases_whatever_is_pending) {
    struct probe *suspended = schedule(.suspends = true);
    assert_starts(suspended);
    for (lsched_place place = LSCHED_HELD; place <= 2; place++) {
        schedule(ON(place), AFTER(MUCH_LATER));
        schedule(ON(place), AFTER(MUCH_LATER), .task.chore = true);
        schedule(ON(place), AT_RATE(SOON));
    }
    destroy_pool();
    for (int i = 0; i < probe_count; i++) assert_int_equal(probes[i].releases, 1);
}

static void *unblock_later(void *probe) {
    linger();
    probe_unblock(probe);
    return NULL;
}

TEST(destroy_waits_for_a_run_in_progress) {
    struct probe *blocker = occupy(LSCHED_ANY);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, unblock_later, blocker), 0);
    destroy_pool();
    int releases = blocker->releases;
    pthread_join(thread, NULL);
    assert_int_equal(releases, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pool_test(an_unused_pool_terminates_at_once_and_refuses_tasks),
        pool_test(by_default_one_shots_run_and_periodic_tasks_are_cancelled),
        pool_test(without_the_delayed_policy_only_what_is_due_runs),
        pool_test(periodic_tasks_go_on_for_as_long_as_their_policy_says),
        pool_test(cancelling_the_last_task_ends_a_shutdown),
        pool_test(shutdown_now_cancels_all_that_waits_whatever_the_policies),
        pool_test(a_chore_is_accepted_during_a_shutdown),
        pool_test(destroy_releases_whatever_is_pending),
        pool_test(destroy_waits_for_a_run_in_progress),
    };
    return cmocka_run_group_tests_name("shutdown", tests, NULL, NULL);
}

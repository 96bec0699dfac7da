/* A pool with `max_workers` adds threads for blocked workers, and only for those. */
#include "probe.h"

#include "core/base/platform.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static int workers(void) {
    return lsched_stats(pool).workers;
}

TEST(blocked_workers_are_replaced_up_to_the_maximum) {
    configure(max_workers, 9);
    struct probe *first = occupy(LSCHED_ANY);
    for (int i = 1; i < 9; i++) occupy(LSCHED_ANY);
    struct probe *tenth = schedule(NOW);
    linger();
    assert_int_equal(tenth->runs, 0);
    probe_unblock(first);
    assert_starts(tenth);
    assert_int_equal(lsched_stats(pool).largest_workers, 9);
}

TEST(blocked_workers_add_none_while_no_task_waits) {
    configure(max_workers, 9);
    occupy(1);
    occupy(2);
    linger();
    assert_int_equal(workers(), 2);
    assert_starts(schedule(NOW));
}

TEST(extra_workers_retire_though_a_task_is_still_to_come) {
    configure(max_workers, 9);
    for (int i = 0; i < 6; i++) occupy(LSCHED_ANY);
    schedule(AFTER(MUCH_LATER));
    for (int i = 0; i < 6; i++) probe_unblock(&probes[i]);
    assert_eventually(workers() == 2);
    for (int i = 0; i < 6; i++) occupy(LSCHED_ANY);
}

TEST(lowering_the_maximum_ends_the_extra_workers) {
    configure(max_workers, 9);
    for (int i = 0; i < 4; i++) occupy(LSCHED_ANY);
    configure(max_workers, 0);
    struct probe *waiting = schedule(NOW);
    probe_unblock(&probes[2]);
    probe_unblock(&probes[3]);
    assert_eventually(workers() == 2);
    assert_int_equal(waiting->runs, 0);
}

TEST(an_impossible_maximum_is_refused) {
    struct lsched_config config = lsched_get_config(pool);
    config.max_workers = -1;
    assert_int_equal(lsched_configure(pool, &config), LSCHED_INVALID);
    config.max_workers = LSCHED_MAX_WORKERS + 1;
    assert_int_equal(lsched_configure(pool, &config), LSCHED_INVALID);
}

#ifdef PLATFORM_LINUX
static atomic_int computing;

static void compute(void *data, struct lsched_run *run) {
    (void)data, (void)run;
    computing++;
    while (!tearing_down) continue;
}

/* There are more workers than a small machine has cores, so they are also kept off the CPU. */
TEST(workers_that_compute_or_await_a_core_add_none) {
    configure(workers, 8);
    computing = 0;
    for (int i = 0; i < 40; i++) lsched_after(pool, 0, compute, NULL);
    assert_eventually(computing == 8);
    configure(max_workers, 64);
    for (int i = 0; i < 5; i++) linger();
    assert_int_equal(lsched_stats(pool).largest_workers, 8);
}

TEST(a_worker_with_pinned_tasks_takes_no_free_one_while_the_others_compute) {
    configure(max_workers, 9);
    schedule(AFTER(MUCH_LATER), ON(1));
    computing = 0;
    for (int i = 0; i < 40; i++) lsched_after(pool, 0, compute, NULL);
    assert_eventually(computing == 2);
    for (int i = 0; i < 5; i++) linger();
    assert_int_equal(computing, 2);
    assert_starts(schedule(ON(1)));
}

TEST(free_tasks_do_not_wait_for_a_worker_that_computes_a_pinned_one) {
    configure(max_workers, 9);
    computing = 0;
    lsched_id id;
    lsched_schedule(pool, &(struct lsched_task){.fn = compute, .place = 1}, &id);
    lsched_after(pool, 0, compute, NULL);
    assert_eventually(computing == 2);
    assert_starts(schedule(NOW));
}

static pthread_mutex_t contended = PTHREAD_MUTEX_INITIALIZER;

static void compute_under_lock(void *data, struct lsched_run *run) {
    pthread_mutex_lock(&contended);
    compute(data, run);
    pthread_mutex_unlock(&contended);
}

TEST(workers_that_await_a_mutex_add_none) {
    for (int i = 0; i < 40; i++) lsched_after(pool, 0, compute_under_lock, NULL);
    assert_eventually(lsched_stats(pool).active == 2);
    configure(max_workers, 64);
    for (int i = 0; i < 5; i++) linger();
    assert_int_equal(lsched_stats(pool).largest_workers, 2);
}

static long quota_for(const char *text) {
    char mount[] = "/tmp/sched-cgroup-XXXXXX", path[PATH_MAX];
    assert_non_null(mkdtemp(mount));
    snprintf(path, sizeof path, "%s/cpu.max", mount);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
    long quota = platform_cpu_quota(mount);
    unlink(path);
    rmdir(mount);
    return quota;
}

TEST(a_cpu_quota_is_rounded_up_to_whole_cores) {
    assert_int_equal(quota_for("600000 100000\n"), 6);
    assert_int_equal(quota_for("650000 100000\n"), 7);
    assert_int_equal(quota_for("1000 100000\n"), 1);
    assert_int_equal(quota_for("max 100000\n"), LONG_MAX);
    assert_int_equal(quota_for(""), LONG_MAX);
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        pool_test(blocked_workers_are_replaced_up_to_the_maximum),
        pool_test(blocked_workers_add_none_while_no_task_waits),
        pool_test(extra_workers_retire_though_a_task_is_still_to_come),
        pool_test(lowering_the_maximum_ends_the_extra_workers),
        pool_test(an_impossible_maximum_is_refused),
#ifdef PLATFORM_LINUX
        pool_test(workers_that_compute_or_await_a_core_add_none),
        pool_test(a_worker_with_pinned_tasks_takes_no_free_one_while_the_others_compute),
        pool_test(free_tasks_do_not_wait_for_a_worker_that_computes_a_pinned_one),
        pool_test(workers_that_await_a_mutex_add_none),
        pool_test(a_cpu_quota_is_rounded_up_to_whole_cores),
#endif
    };
    return cmocka_run_group_tests_name("growth", tests, NULL, NULL);
}

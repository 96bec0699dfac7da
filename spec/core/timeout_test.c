/* A task's timeout, and lsched_interrupted. */
#include "api_testing.h"

#include <sched.h>
#include <semaphore.h>

/* What 0.2.0 programs were compiled with. */
#ifdef __LP64__
_Static_assert(sizeof(struct lsched_task) == 88 && offsetof(struct lsched_task, timeout) == 80 &&
                   sizeof(struct lsched_run) == 56,
               "the ABI stays");
#endif

static void loop(void *started, struct lsched_run *run) {
    if (started) sem_post(started);
    while (!lsched_interrupted(run)) sched_yield();
}

TEST(a_run_that_times_out_has_failed_and_was_not_cut_short) {
    lsched *pool = real_pool();
    lsched_nanos began = lsched_now(pool), timeout = 5 * LSCHED_MILLISECOND;
    assert_ok(lsched_schedule(pool, &(struct lsched_task){loop, .timeout = timeout}, NULL));
    assert_true(lsched_wait_idle(pool, LSCHED_NEVER));
    assert_true(lsched_now(pool) - began >= timeout);
    assert_int_equal(lsched_stats(pool).failed, 1);
    assert_int_equal(lsched_schedule(pool, &(struct lsched_task){loop, .timeout = -1}, NULL),
                     LSCHED_INVALID);
    lsched_destroy(pool);
}

TEST(cancelling_shutting_down_now_and_destroying_interrupt) {
    for (int way = 0; way < 6; way++) {
        lsched *pool = real_pool();
        sem_t started;
        sem_init(&started, false, 0);
        lsched_id id;
        assert_ok(lsched_schedule(
            pool, &(struct lsched_task){loop, &started, .timeout = way % 2 * HOUR}, &id));
        sem_wait(&started);
        if (way / 2 == 0) lsched_cancel(pool, id);
        if (way / 2 == 1) lsched_shutdown_now(pool, NULL, NULL);
        if (way / 2 < 2) {
            assert_true(lsched_wait_idle(pool, LSCHED_NEVER));
            assert_int_equal(lsched_stats(pool).interrupted, 1);
        }
        lsched_destroy(pool);
    }
}

struct ends {
    lsched_nanos times[4];
    size_t count;
};

static void wait_for_ever(void *data, struct lsched_run *run) {
    struct ends *ends = data;
    if (lsched_interrupted(run)) {
        ends->times[ends->count++] = lsched_now(run->pool);
    } else {
        run->outcome = LSCHED_SUSPENDED;
        run->resume_at = LSCHED_NEVER;
    }
}

TEST(each_run_has_its_own_timeout_which_ends_a_suspension) {
    lsched *pool = virtual_pool();
    struct ends ends = {0};
    struct lsched_task task = {wait_for_ever, &ends, .kind = LSCHED_FIXED_RATE, .period = 10,
                               .timeout = 3};
    assert_ok(lsched_schedule(pool, &task, NULL));
    void *listed;
    assert_int_equal(lsched_list_home(pool, &listed, 1), 1);
    assert_ptr_equal(listed, &ends);
    lsched_advance(pool, 25);
    assert_memory_equal(ends.times, ((lsched_nanos[]){3, 13, 23, 0}), sizeof ends.times);
    assert_int_equal(lsched_stats(pool).failed, 3);
    lsched_destroy(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_that_times_out_has_failed_and_was_not_cut_short),
        cmocka_unit_test(cancelling_shutting_down_now_and_destroying_interrupt),
        cmocka_unit_test(each_run_has_its_own_timeout_which_ends_a_suspension),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

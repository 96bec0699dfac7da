/* max_pending bounds the tasks that have not ended. */
#include "probe.h"

static void fill(void) {
    configure(max_pending, 3);
    for (int i = 0; i < 3; i++) schedule(AFTER(MUCH_LATER));
}

TEST(a_full_pool_refuses_and_counts_the_refusals) {
    fill();
    for (int i = 0; i < 10; i++) assert_refused(LSCHED_FULL, AT_RATE(SOON));
    assert_int_equal(lsched_stats(pool).rejected, 10);
    assert_int_equal(lsched_stats(pool).pending, 3);
}

TEST(a_cancel_makes_room_for_exactly_one) {
    fill();
    assert_refused(LSCHED_FULL, NOW);
    assert_true(lsched_cancel(pool, probes[0].id));
    schedule(AFTER(MUCH_LATER));
    assert_refused(LSCHED_FULL, NOW);
}

TEST(a_finished_task_makes_room) {
    configure(max_pending, 1);
    for (int i = 0; i < 50; i++) {
        schedule(NOW);
        assert_settles();
    }
}

TEST(raising_the_limit_makes_room) {
    fill();
    configure(max_pending, 4);
    assert_starts(schedule(NOW));
}

TEST(a_chore_passes_the_limit) {
    fill();
    assert_starts(schedule(.task.chore = true));
}

TEST(a_chore_takes_no_room) {
    schedule(.task.chore = true, AFTER(MUCH_LATER));
    fill();
    assert_refused(LSCHED_FULL, NOW);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pool_test(a_full_pool_refuses_and_counts_the_refusals),
        pool_test(a_cancel_makes_room_for_exactly_one),
        pool_test(a_finished_task_makes_room),
        pool_test(raising_the_limit_makes_room),
        pool_test(a_chore_passes_the_limit),
        pool_test(a_chore_takes_no_room),
    };
    return cmocka_run_group_tests_name("max_pending", tests, NULL, NULL);
}

/* Changing when a task runs: steering, missed runs, jitter, retries and making room. */
#include "probe.h"

enum { MAX_STARTS = 200 };

#define SECONDS(count) (LSCHED_SECOND * (count))

/* ---- A task on the virtual clock that notes when it starts ---- */

static struct diary {
    lsched_id id;
    lsched_nanos first_run_lasts;
    int failures; /* so many runs ask to be tried again a second later */
    int count;
    lsched_nanos starts[MAX_STARTS];
} diary;

static void write_diary(void *data, struct lsched_run *run) {
    (void)data;
    if (run->resumed) return;
    lsched_nanos now = lsched_now(run->pool);
    diary.starts[diary.count++] = now;
    run->last = diary.count == MAX_STARTS;
    if (diary.count == 1 && diary.first_run_lasts) {
        run->outcome = LSCHED_SUSPENDED;
        run->resume_at = now + diary.first_run_lasts;
    } else if (diary.count <= diary.failures) {
        run->outcome = LSCHED_RETRY;
        run->resume_at = now + LSCHED_SECOND;
    }
}

/* A periodic task has a period of ten seconds, and every task is first due after ten. */
static void begin_diary(struct lsched_task task) {
    configure(virtual_clock, true);
    diary = (struct diary){0};
    task.fn = write_diary;
    task.delay = task.period = SECONDS(10);
    assert_int_equal(lsched_schedule(pool, &task, &diary.id), LSCHED_OK);
}

static void advance_to(int second) {
    assert_int_equal(lsched_advance(pool, SECONDS(second) - lsched_now(pool)), LSCHED_OK);
}

#define begin(...) begin_diary((struct lsched_task){__VA_ARGS__})
#define assert_ok(status) assert_int_equal(status, LSCHED_OK)
#define assert_started_at(...)                                                                     \
    do {                                                                                           \
        const int expected[] = {__VA_ARGS__};                                                      \
        assert_int_equal(diary.count, COUNT(expected));                                            \
        for (size_t i = 0; i < COUNT(expected); i++)                                               \
            assert_int_equal(diary.starts[i], SECONDS(expected[i]));                               \
    } while (0)

/* ---- Pause and resume ---- */

TEST(a_resumed_periodic_task_waits_for_its_next_slot) {
    begin(.kind = LSCHED_FIXED_RATE);
    advance_to(15);
    assert_ok(lsched_pause(pool, diary.id));
    advance_to(45);
    assert_ok(lsched_resume(pool, diary.id));
    advance_to(60);
    assert_started_at(10, 50, 60);
}

TEST(a_resumed_one_shot_runs_at_once_if_overdue) {
    begin(.kind = LSCHED_ONCE);
    assert_ok(lsched_pause(pool, diary.id));
    advance_to(25);
    assert_ok(lsched_resume(pool, diary.id));
    advance_to(60);
    assert_started_at(25);
}

TEST(pausing_or_resuming_twice_is_refused) {
    begin(.kind = LSCHED_ONCE);
    assert_int_equal(lsched_resume(pool, diary.id), LSCHED_INVALID);
    assert_ok(lsched_pause(pool, diary.id));
    assert_int_equal(lsched_pause(pool, diary.id), LSCHED_INVALID);
    assert_ok(lsched_resume(pool, diary.id));
    advance_to(60);
    assert_started_at(10);
}

TEST(a_pause_lets_the_run_in_progress_finish) {
    begin(.kind = LSCHED_FIXED_DELAY);
    diary.first_run_lasts = SECONDS(5);
    advance_to(11);
    assert_ok(lsched_pause(pool, diary.id));
    advance_to(60);
    assert_started_at(10);
    assert_int_equal(lsched_stats(pool).completed, 1);
}

TEST(a_shutdown_cancels_a_paused_task) {
    struct probe *paused = schedule(AFTER(MUCH_LATER));
    assert_ok(lsched_pause(pool, paused->id));
    lsched_shutdown(pool);
    assert_int_equal(paused->releases, 1);
}

/* ---- Trigger and reschedule ---- */

TEST(a_trigger_adds_one_run_and_keeps_the_grid) {
    begin(.kind = LSCHED_FIXED_RATE);
    advance_to(13);
    assert_ok(lsched_trigger(pool, diary.id));
    assert_ok(lsched_trigger(pool, diary.id));
    advance_to(30);
    assert_started_at(10, 13, 20, 30);
}

TEST(a_trigger_waits_for_the_run_in_progress) {
    begin(.kind = LSCHED_FIXED_RATE);
    diary.first_run_lasts = SECONDS(4);
    advance_to(11);
    assert_ok(lsched_trigger(pool, diary.id));
    advance_to(20);
    assert_started_at(10, 14, 20);
}

TEST(a_triggered_task_stays_paused) {
    begin(.kind = LSCHED_FIXED_RATE);
    assert_ok(lsched_pause(pool, diary.id));
    assert_ok(lsched_trigger(pool, diary.id));
    advance_to(60);
    assert_started_at(0);
}

TEST(rescheduling_moves_the_grid) {
    begin(.kind = LSCHED_FIXED_RATE);
    advance_to(11);
    assert_ok(lsched_reschedule(pool, diary.id, SECONDS(2)));
    lsched_nanos due;
    assert_true(lsched_due(pool, diary.id, &due));
    assert_int_equal(due, SECONDS(13));
    advance_to(35);
    assert_started_at(10, 13, 23, 33);
}

TEST(rescheduling_during_a_run_sets_the_next) {
    begin(.kind = LSCHED_FIXED_DELAY);
    diary.first_run_lasts = SECONDS(4);
    advance_to(11);
    assert_ok(lsched_reschedule(pool, diary.id, SECONDS(30)));
    advance_to(51);
    assert_started_at(10, 41, 51);
}

TEST(steering_wakes_a_sleeping_worker) {
    lsched_id id = lsched_after(pool, MUCH_LATER, write_diary, NULL);
    diary = (struct diary){0};
    linger();
    assert_ok(lsched_trigger(pool, id));
    assert_settles();

    id = lsched_after(pool, MUCH_LATER, write_diary, NULL);
    assert_ok(lsched_pause(pool, id));
    assert_ok(lsched_reschedule(pool, id, SOON));
    linger();
    assert_ok(lsched_resume(pool, id));
    assert_settles();

    id = lsched_after(pool, LSCHED_NEVER, write_diary, NULL);
    linger();
    assert_ok(lsched_reschedule(pool, id, SOON));
    assert_settles();
    assert_int_equal(diary.count, 3);
}

TEST(a_task_with_no_next_run_cannot_be_steered) {
    struct probe *ended = schedule(NOW), *cancelled = schedule(AT_RATE(SOON), .blocks = true);
    assert_released(ended);
    assert_starts(cancelled);
    assert_true(lsched_cancel(pool, cancelled->id));
    const lsched_id ids[] = {0, ended->id, cancelled->id, occupy(LSCHED_ANY)->id};
    for (size_t i = 0; i < COUNT(ids); i++) {
        assert_int_equal(lsched_pause(pool, ids[i]), LSCHED_ENDED);
        assert_int_equal(lsched_resume(pool, ids[i]), LSCHED_ENDED);
        assert_int_equal(lsched_trigger(pool, ids[i]), LSCHED_ENDED);
        assert_int_equal(lsched_reschedule(pool, ids[i], 0), LSCHED_ENDED);
    }
}

/* ---- Missed runs ---- */

static void fall_behind(enum lsched_missed missed) {
    begin(.kind = LSCHED_FIXED_RATE, .missed = missed);
    diary.first_run_lasts = SECONDS(35);
    advance_to(60);
}

TEST(missed_all_makes_up_every_run) {
    fall_behind(LSCHED_MISSED_ALL);
    assert_started_at(10, 45, 45, 45, 50, 60);
}

TEST(missed_once_makes_up_one_run) {
    fall_behind(LSCHED_MISSED_ONCE);
    assert_started_at(10, 45, 50, 60);
}

TEST(missed_skip_waits_for_the_next_slot) {
    fall_behind(LSCHED_MISSED_SKIP);
    assert_started_at(10, 50, 60);
}

/* Holding the task makes it late, which nothing else can on the virtual clock. */
static void start_late(int seconds) {
    configure(virtual_clock, true);
    diary = (struct diary){0};
    struct lsched_task task = {write_diary, .kind = LSCHED_FIXED_RATE, .period = SECONDS(3600),
                               .missed = LSCHED_MISSED_SKIP, .place = LSCHED_HELD};
    assert_ok(lsched_schedule(pool, &task, &diary.id));
    advance_to(seconds);
    assert_ok(lsched_move(pool, diary.id, LSCHED_HOME));
    advance_to(3600);
}

TEST(missed_skip_keeps_a_run_that_is_a_minute_late) {
    start_late(60);
    assert_started_at(60, 3600);
    assert_int_equal(lsched_stats(pool).missed, 0);
}

TEST(missed_skip_drops_a_run_that_is_over_a_minute_late) {
    start_late(61);
    assert_started_at(3600);
    assert_int_equal(lsched_stats(pool).missed, 1);
}

TEST(only_a_fixed_rate_can_miss_runs) {
    assert_refused(LSCHED_INVALID, NOW, .task.missed = LSCHED_MISSED_SKIP);
    assert_refused(LSCHED_INVALID, WITH_DELAY(SOON), .task.missed = LSCHED_MISSED_ONCE);
}

/* ---- Jitter and retries ---- */

TEST(jitter_spreads_the_starts_and_keeps_the_grid) {
    begin(.kind = LSCHED_FIXED_RATE, .jitter = SECONDS(4));
    advance_to(10 * MAX_STARTS + 4);
    assert_int_equal(diary.count, MAX_STARTS);
    int in_first_half = 0;
    for (int i = 0; i < MAX_STARTS; i++) {
        lsched_nanos offset = diary.starts[i] - SECONDS(10) * (i + 1);
        assert_in_range(offset, 0, SECONDS(4));
        in_first_half += offset < SECONDS(2);
    }
    assert_in_range(in_first_half, MAX_STARTS / 4, MAX_STARTS * 3 / 4);
}

TEST(a_one_shot_is_tried_until_it_stops_asking) {
    begin(.kind = LSCHED_ONCE);
    diary.failures = 2;
    advance_to(60);
    assert_started_at(10, 11, 12);
    assert_int_equal(lsched_stats(pool).completed, 3);
    assert_int_equal(lsched_stats(pool).failed, 2);
    assert_true(lsched_is_idle(pool));
}

TEST(retries_leave_later_runs_their_times) {
    begin(.kind = LSCHED_FIXED_RATE);
    diary.failures = 2;
    advance_to(30);
    assert_started_at(10, 11, 12, 20, 30);
}

/* ---- Making room, and making ready ---- */

TEST(cancel_first_goes_by_deadline_in_every_place_and_spares_runs) {
    assert_false(lsched_cancel_first(pool));
    struct probe *running = occupy(LSCHED_ANY);
    struct probe *third = schedule(AFTER(3 * MUCH_LATER));
    struct probe *first = schedule(AFTER(MUCH_LATER), ON(LSCHED_HOME));
    struct probe *second = schedule(AFTER(2 * MUCH_LATER), ON(2));
    struct probe *const order[] = {first, second, third};
    for (size_t i = 0; i < COUNT(order); i++) {
        assert_int_equal(order[i]->releases, 0);
        assert_true(lsched_cancel_first(pool));
        assert_int_equal(order[i]->releases, 1);
    }
    assert_false(lsched_cancel_first(pool));
    assert_true(lsched_cancel(pool, running->id));
}

TEST(cancel_first_spares_chores_and_suspended_runs) {
    schedule(AFTER(MUCH_LATER), .task.chore = true);
    assert_starts(schedule(NOW, .suspends = true));
    linger();
    assert_false(lsched_cancel_first(pool));
    struct probe *waiting = schedule(AFTER(2 * MUCH_LATER));
    assert_true(lsched_cancel_first(pool));
    assert_int_equal(waiting->releases, 1);
}

TEST(prestart_adds_the_missing_workers) {
    assert_int_equal(lsched_prestart(pool), 2);
    assert_int_equal(lsched_prestart(pool), 0);
    configure(workers, 3);
    assert_int_equal(lsched_prestart(pool), 1);
    assert_eventually(worker_starts == 3);
}

TEST(prestart_adds_none_after_termination) {
    lsched_shutdown(pool);
    assert_int_equal(lsched_prestart(pool), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pool_test(a_resumed_periodic_task_waits_for_its_next_slot),
        pool_test(a_resumed_one_shot_runs_at_once_if_overdue),
        pool_test(pausing_or_resuming_twice_is_refused),
        pool_test(a_pause_lets_the_run_in_progress_finish),
        pool_test(a_shutdown_cancels_a_paused_task),
        pool_test(a_trigger_adds_one_run_and_keeps_the_grid),
        pool_test(a_trigger_waits_for_the_run_in_progress),
        pool_test(a_triggered_task_stays_paused),
        pool_test(rescheduling_moves_the_grid),
        pool_test(rescheduling_during_a_run_sets_the_next),
        pool_test(steering_wakes_a_sleeping_worker),
        pool_test(a_task_with_no_next_run_cannot_be_steered),
        pool_test(missed_all_makes_up_every_run),
        pool_test(missed_once_makes_up_one_run),
        pool_test(missed_skip_waits_for_the_next_slot),
        pool_test(missed_skip_keeps_a_run_that_is_a_minute_late),
        pool_test(missed_skip_drops_a_run_that_is_over_a_minute_late),
        pool_test(only_a_fixed_rate_can_miss_runs),
        pool_test(jitter_spreads_the_starts_and_keeps_the_grid),
        pool_test(a_one_shot_is_tried_until_it_stops_asking),
        pool_test(retries_leave_later_runs_their_times),
        pool_test(cancel_first_goes_by_deadline_in_every_place_and_spares_runs),
        pool_test(cancel_first_spares_chores_and_suspended_runs),
        pool_test(prestart_adds_the_missing_workers),
        pool_test(prestart_adds_none_after_termination),
    };
    return cmocka_run_group_tests_name("steer", tests, NULL, NULL);
}

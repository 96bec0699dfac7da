/* Whatever runs out, a call of the C API either says so and changes nothing, or keeps its promise:
 * an accepted task runs, and is released. inject.h says what cannot be covered. */
#include "../core/testing.h"
#include "inject.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#define expect(condition)                                                                          \
    do {                                                                                           \
        if (!(condition)) fail_msg("%s: %s", inject_describe(), #condition);                       \
    } while (0)

#define SOON (200 * LSCHED_MICROSECOND)
#define MUCH_LATER (3600 * LSCHED_SECOND)

enum { MAX_TASKS = 256, PERIODIC_RUNS = 3, MANY = 150 };

static struct tally {
    lsched_id id;
    int owed; /* runs */
    _Atomic int runs, releases;
} tallies[MAX_TASKS];

static lsched *pool;
static int scheduled;
static void (*scenario)(void);

static void on_run(void *data, struct lsched_run *run) {
    struct tally *tally = data;
    run->last = ++tally->runs == PERIODIC_RUNS;
}

static void on_release(void *data) {
    ((struct tally *)data)->releases++;
}

static bool succeeds(enum lsched_status status) {
    if (status == LSCHED_OK) return true;
    expect(status == LSCHED_NO_MEMORY || status == LSCHED_NO_THREAD);
    expect(inject_has_struck());
    return false;
}

/* NULL if it is refused. */
#define schedule(...) schedule_task((struct lsched_task){__VA_ARGS__})

static struct tally *schedule_task(struct lsched_task task) {
    struct tally *tally = task.data = &tallies[scheduled++];
    *tally = (struct tally){0};
    task.fn = on_run;
    task.release = on_release;
    if (!succeeds(lsched_schedule(pool, &task, &tally->id))) return NULL;
    tally->owed = task.kind == LSCHED_ONCE ? 1 : PERIODIC_RUNS;
    return tally;
}

static void cancel(struct tally *tally) {
    if (!tally) return;
    expect(lsched_cancel(pool, tally->id));
    tally->owed = 0;
}

static void nap(void) {
    nanosleep(&(struct timespec){.tv_nsec = SOON}, NULL);
}

static void await(const struct tally *tally) {
    while (tally && !tally->releases) nap();
}

static void configure(int workers, lsched_nanos keep_alive) {
    struct lsched_config config = lsched_get_config(pool);
    config.workers = workers;
    config.keep_alive = keep_alive;
    expect(lsched_configure(pool, &config) == LSCHED_OK);
}

/* ---- Trials ---- */

static int open_descriptors(void) {
    int count = 0;
    for (int fd = 0; fd < 64; fd++) count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

/* The shortage lasts to the end, so that nothing is rescued by a later success. */
static void trial(void) {
    int descriptors = open_descriptors();
    scheduled = 0;
    inject_begin();
    if (succeeds(lsched_create(NULL, &pool))) {
        scenario();
        while (!lsched_wait_idle(pool, SOON)) lsched_serve(pool, LSCHED_HOME, LSCHED_NEVER);
        lsched_shutdown(pool);
        expect(lsched_wait_idle(pool, LSCHED_NEVER));
        lsched_destroy(pool);
    }
    inject_end();
    for (int i = 0; i < scheduled; i++) {
        expect(tallies[i].runs == tallies[i].owed);
        expect(tallies[i].releases == (tallies[i].id != 0));
    }
    expect(open_descriptors() == descriptors);
}

static void survive(void (*steps)(void)) {
    scenario = steps;
    for (enum resource resource = MEMORY; resource <= THREAD; resource++) {
        /* A single trial would mean that nothing had been wrapped. */
        assert_true(inject_each(resource, ONCE, 1, trial) > 1);
        assert_true(inject_each(resource, FROM_THEN_ON, 1, trial) > 1);
    }
}

#define FAULT_TEST(name)                                                                           \
    static void name##_steps(void);                                                                \
    TEST(name) {                                                                                   \
        survive(name##_steps);                                                                     \
    }                                                                                              \
    static void name##_steps(void)

FAULT_TEST(every_kind_of_task_in_every_place) {
    const lsched_place places[] = {LSCHED_ANY, LSCHED_HOME, 1, 3};
    for (size_t i = 0; i < COUNT(places); i++) {
        schedule(.place = places[i], .delay = SOON);
        schedule(.place = places[i], .kind = LSCHED_FIXED_RATE, .period = SOON);
        schedule(.place = places[i], .kind = LSCHED_FIXED_DELAY, .period = SOON);
    }
}

FAULT_TEST(enough_tasks_to_grow_the_heaps_and_the_slab) {
    for (int i = 0; i < MANY; i++) schedule(.delay = 5 * SOON);
    lsched_prestart(pool);
}

FAULT_TEST(a_change_that_fails_leaves_the_task_as_it_was) {
    for (int change = 0; change < 4; change++) {
        struct tally *tally = schedule(.delay = MUCH_LATER);
        if (!tally) continue;
        lsched_nanos before, after;
        expect(lsched_due(pool, tally->id, &before));
        if (change == 0 && succeeds(lsched_pause(pool, tally->id)))
            expect(lsched_resume(pool, tally->id) == LSCHED_OK);
        if (change == 1) succeeds(lsched_move(pool, tally->id, 2));
        if (change == 2) succeeds(lsched_move(pool, tally->id, LSCHED_HOME));
        if (succeeds(change % 2 ? lsched_trigger(pool, tally->id)
                                : lsched_reschedule(pool, tally->id, SOON)))
            continue;
        expect(lsched_due(pool, tally->id, &after) && after == before);
        cancel(tally);
    }
}

FAULT_TEST(a_held_task_is_let_go_or_stays_held) {
    struct tally *held = schedule(.place = LSCHED_HELD);
    if (held && !succeeds(lsched_move(pool, held->id, LSCHED_ANY))) cancel(held);
}

FAULT_TEST(a_worker_with_a_pinned_task_serves_when_no_spare_starts) {
    struct tally *pinned = schedule(.place = 1, .delay = MUCH_LATER);
    await(schedule(.place = 1));
    await(schedule(.delay = SOON));
    cancel(pinned);
}

FAULT_TEST(a_surplus_worker_serves_when_no_other_starts) {
    configure(1, LSCHED_NEVER);
    struct tally *pinned = schedule(.place = 3, .delay = MUCH_LATER);
    await(schedule(.delay = SOON));
    schedule(.delay = SOON);
    cancel(pinned);
}

FAULT_TEST(a_paused_task_outlasts_keep_alive) {
    configure(1, 1);
    struct tally *paused = schedule(.delay = MUCH_LATER);
    if (!paused) return;
    if (!succeeds(lsched_pause(pool, paused->id))) {
        cancel(paused);
        return;
    }
    configure(1, 1); /* wakes the worker, to find that nothing is due */
    for (int i = 0; i < 10; i++) nap();
    expect(lsched_trigger(pool, paused->id) == LSCHED_OK);
}

FAULT_TEST(tasks_arrive_as_the_last_worker_retires) {
    configure(1, 1);
    for (int i = 0; i < 10; i++) await(schedule(.delay = 0));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_task_in_every_place),
        cmocka_unit_test(enough_tasks_to_grow_the_heaps_and_the_slab),
        cmocka_unit_test(a_change_that_fails_leaves_the_task_as_it_was),
        cmocka_unit_test(a_held_task_is_let_go_or_stays_held),
        cmocka_unit_test(a_worker_with_a_pinned_task_serves_when_no_spare_starts),
        cmocka_unit_test(a_surplus_worker_serves_when_no_other_starts),
        cmocka_unit_test(a_paused_task_outlasts_keep_alive),
        cmocka_unit_test(tasks_arrive_as_the_last_worker_retires),
    };
    return cmocka_run_group_tests_name("faults in the core", tests, NULL, NULL);
}

/* Tasks that report to the test's thread, which alone may call cmocka.
 *
 * A test waits for events, never for time. After every test the pool is destroyed, and each probe
 * must have been released once, never have run early, and never have overlapped itself. */
#ifndef SPEC_PROBE_H
#define SPEC_PROBE_H

#include "testing.h"

#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#define SOON LSCHED_MILLISECOND
#define MUCH_LATER (3600 * LSCHED_SECOND)

enum { GUARD_SECONDS = 20, MAX_PROBES = 256 };

struct probe {
    /* How it behaves. */
    struct lsched_task task;
    bool blocks;   /* each run waits for probe_unblock */
    bool suspends; /* each run suspends once, until it is woken */
    int times;     /* 0 for no limit */

    /* What it saw. */
    lsched_id id;
    lsched_nanos not_before;
    sem_t started, gate, released;
    atomic_int runs, releases, place, order;
    atomic_bool inside, early, overlapped, strayed;
};

static lsched *pool;
static struct probe probes[MAX_PROBES];
static int probe_count;
static atomic_int runs_so_far, worker_starts, worker_stops;
static atomic_bool tearing_down;

/* ---- Waiting ---- */

static inline bool take(sem_t *semaphore) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += GUARD_SECONDS;
    while (sem_timedwait(semaphore, &until) != 0)
        if (errno != EINTR) return false;
    return true;
}

/* Gives a wrong event the chance to happen. A test must pass however long or short this is. */
static inline void linger(void) {
    usleep(20000);
}

#define assert_starts(probe) assert_true(take(&(probe)->started))
#define assert_released(probe) assert_true(take(&(probe)->released))
#define assert_settles() assert_true(lsched_wait_idle(pool, LSCHED_SECOND *GUARD_SECONDS))

/* For changes that the scheduler does not announce. */
#define assert_eventually(condition)                                                               \
    for (int tries = 0; !(condition); tries++, usleep(1000))                                       \
        if (tries == GUARD_SECONDS * 1000) fail_msg("never true: %s", #condition)

/* ---- Probes ---- */

static inline void probe_run(void *data, struct lsched_run *run) {
    struct probe *probe = data;
    if (atomic_exchange(&probe->inside, true)) probe->overlapped = true;
    if (lsched_now(run->pool) < run->due || run->due < probe->not_before) probe->early = true;
    if (probe->task.place > LSCHED_ANY && run->place != probe->task.place) probe->strayed = true;
    probe->place = run->place;
    probe->order = runs_so_far++;
    probe->runs += !run->resumed;
    run->last = probe->runs == probe->times;
    if (probe->suspends && !run->resumed) {
        run->outcome = LSCHED_SUSPENDED;
        run->resume_at = LSCHED_NEVER;
    }

    sem_post(&probe->started);
    while (probe->blocks && !tearing_down && sem_wait(&probe->gate) != 0) continue;

    if (probe->task.kind == LSCHED_FIXED_RATE && run->outcome != LSCHED_SUSPENDED)
        probe->not_before += probe->task.period;
    if (probe->task.kind == LSCHED_FIXED_DELAY && run->outcome != LSCHED_SUSPENDED)
        probe->not_before = lsched_now(run->pool) + probe->task.period;
    probe->inside = false;
}

static inline void probe_release(void *data) {
    struct probe *probe = data;
    if (probe->inside) probe->overlapped = true;
    probe->releases++;
    sem_post(&probe->released);
}

static inline void probe_unblock(struct probe *probe) {
    sem_post(&probe->gate);
}

static inline struct probe *probe_schedule(enum lsched_status expected, const struct probe *plan) {
    assert_true(probe_count < MAX_PROBES);
    struct probe *probe = &probes[probe_count++];
    *probe = *plan;
    sem_init(&probe->started, 0, 0);
    sem_init(&probe->gate, 0, 0);
    sem_init(&probe->released, 0, 0);
    probe->task.fn = probe_run;
    probe->task.release = probe_release;
    probe->task.data = probe;
    probe->not_before = lsched_now(pool) + probe->task.delay;
    assert_int_equal(lsched_schedule(pool, &probe->task, &probe->id), expected);
    return probe;
}

/* These take the initialisers of a struct probe. */
#define schedule(...) probe_schedule(LSCHED_OK, &(struct probe){__VA_ARGS__})
#define assert_refused(status, ...) probe_schedule(status, &(struct probe){__VA_ARGS__})
#define NOW .task.delay = 0
#define AFTER(nanos) .task.delay = (nanos)
#define AT_RATE(nanos) .task.kind = LSCHED_FIXED_RATE, .task.period = (nanos)
#define WITH_DELAY(nanos) .task.kind = LSCHED_FIXED_DELAY, .task.period = (nanos)
#define ON(where) .task.place = (where)

/* Returns once a worker is stuck in the probe. */
static inline struct probe *occupy(lsched_place place) {
    struct probe *probe = schedule(ON(place), .blocks = true);
    assert_starts(probe);
    return probe;
}

/* ---- The pool ---- */

#define configure(field, value)                                                                    \
    do {                                                                                           \
        struct lsched_config config = lsched_get_config(pool);                                     \
        config.field = (value);                                                                    \
        assert_int_equal(lsched_configure(pool, &config), LSCHED_OK);                              \
    } while (0)

static inline void count_start(void *context, int worker) {
    (void)context, (void)worker;
    worker_starts++;
}

static inline void count_stop(void *context, int worker) {
    (void)context, (void)worker;
    worker_stops++;
}

static inline void destroy_pool(void) {
    lsched_destroy(pool);
    pool = NULL;
}

static inline int set_up(void **state) {
    (void)state;
    alarm(4 * GUARD_SECONDS); /* for a call that never returns */
    probe_count = 0;
    runs_so_far = worker_starts = worker_stops = 0;
    tearing_down = false;
    struct lsched_config config = lsched_defaults();
    config.workers = 2;
    config.on_worker_start = count_start;
    config.on_worker_stop = count_stop;
    return lsched_create(&config, &pool) != LSCHED_OK;
}

static inline int tear_down(void **state) {
    (void)state;
    tearing_down = true;
    for (int i = 0; i < probe_count; i++) probe_unblock(&probes[i]);
    destroy_pool();
    assert_int_equal(worker_starts, worker_stops);
    for (int i = 0; i < probe_count; i++) {
        assert_int_equal(probes[i].releases, probes[i].id != 0);
        assert_false(probes[i].early);
        assert_false(probes[i].overlapped);
        assert_false(probes[i].strayed);
    }
    return 0;
}

#define pool_test(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

#endif

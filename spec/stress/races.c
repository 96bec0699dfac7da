/* Races every call of the C API, from several threads and from tasks: races SECONDS
 *
 * The run is many short rounds, because a lost wake-up shows only when nothing follows it. Every
 * other round has a new pool, and shuts it down in mid-race. The rest share one, to show growth. */
#include "../core/testing.h"
#include "core/base/nanos.h"
#include "resident.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#define CHECK(condition) ((condition) ? (void)0 : broken(__LINE__, #condition))
#define PATIENCE (60 * LSCHED_SECOND)
#define MAX_DELAY (2 * LSCHED_MILLISECOND)

enum { DRIVERS = 4, MAX_WORKERS = 5, RECORDS = 8192, RECENT = 48, MAX_STEPS = 2048 };

/* One task, and all that happened to it. */
struct record {
    struct round *round;
    struct lsched_task task;
    bool steady; /* never triggered, rescheduled or moved, so its times and place are known */
    uint64_t seed;
    uint64_t runs; /* not atomic, so that ThreadSanitizer checks the order between runs */
    bool accepted, suspended;
    _Atomic lsched_id id;
    _Atomic lsched_nanos not_before;
    _Atomic int inside, releases, cancels;
    _Atomic bool ever_paused;
};

struct round {
    lsched *pool;
    bool shuts_down;
    _Atomic bool drops_tasks; /* something but lsched_cancel may have cancelled a one-shot */
    _Atomic bool over;
    _Atomic int driving;
    _Atomic uint32_t used;
    _Atomic long chores_owed;
    struct record records[RECORDS];
};

struct driver {
    struct round *round;
    pthread_t thread;
    uint64_t seed;
    uint64_t steps;
};

/* Where the main thread, which is home, sleeps. */
struct home {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool rung;
};

static _Noreturn void broken(int line, const char *condition) {
    fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, line, condition);
    abort();
}

static bool one_in(uint64_t *seed, uint64_t odds) {
    return random_below(seed, odds) == 0;
}

static lsched_nanos some_delay(uint64_t *seed) {
    return one_in(seed, 2) ? 0 : (lsched_nanos)random_below(seed, MAX_DELAY);
}

static lsched_place some_place(uint64_t *seed) {
    if (!one_in(seed, 4)) return LSCHED_ANY;
    return one_in(seed, 4) ? LSCHED_HOME : 1 + (int)random_below(seed, MAX_WORKERS);
}

static void nap(lsched_nanos duration) {
    nanosleep(&(struct timespec){.tv_nsec = duration}, NULL);
}

/* ---- Tasks ---- */

static void act(struct round *round, uint64_t *seed);

static void do_chore(void *data, struct lsched_run *run) {
    (void)run;
    ((struct round *)data)->chores_owed--;
}

static void add_chore(struct round *round, uint64_t *seed) {
    struct lsched_task chore = {
        .fn = do_chore, .data = round, .place = some_place(seed), .chore = true};
    if (lsched_schedule(round->pool, &chore, NULL) == LSCHED_OK) round->chores_owed++;
}

static void wake(void *data, struct lsched_run *run) {
    lsched_wake(run->pool, (lsched_id)data);
}

static void suspend(struct record *record, struct lsched_run *run) {
    struct lsched_task waker = {.fn = wake, .data = (void *)run->id, .chore = true};
    CHECK(lsched_schedule(run->pool, &waker, NULL) == LSCHED_OK);
    record->suspended = true;
    run->outcome = LSCHED_SUSPENDED;
    run->resume_at = LSCHED_NEVER;
}

static void end_run(struct record *record, struct lsched_run *run) {
    record->suspended = false;
    record->runs++;
    run->last = record->round->over;
    if (!record->steady) return;
    if (record->task.kind == LSCHED_FIXED_RATE) record->not_before += record->task.period;
    if (record->task.kind == LSCHED_FIXED_DELAY)
        record->not_before = nanos_now() + record->task.period;
}

static void on_run(void *data, struct lsched_run *run) {
    struct record *record = data;
    lsched_nanos now = nanos_now();
    CHECK(atomic_fetch_add_explicit(&record->inside, 1, memory_order_relaxed) == 0);
    CHECK(record->releases == 0);
    CHECK(now >= run->due && now >= record->not_before);
    CHECK(run->resumed == record->suspended);
    if (record->steady && record->task.place == LSCHED_ANY) CHECK(run->place > 0);
    if (record->steady && record->task.place != LSCHED_ANY) CHECK(run->place == record->task.place);

    uint64_t *seed = &record->seed;
    if (one_in(seed, 4) && !record->round->over) act(record->round, seed);
    if (one_in(seed, 64)) nap(100 * LSCHED_MICROSECOND);
    if (one_in(seed, 64) && run->place > 0) lsched_help(run->pool, run->place, now + MAX_DELAY / 8);
    if (!run->resumed && one_in(seed, 16))
        run->outcome = LSCHED_DEFERRED;
    else if (one_in(seed, 16))
        suspend(record, run);
    else
        end_run(record, run);
    atomic_fetch_sub_explicit(&record->inside, 1, memory_order_relaxed);
}

static void on_release(void *data) {
    struct record *record = data;
    CHECK(record->inside == 0 && !record->suspended);
    CHECK(record->releases++ == 0);
}

/* ---- The calls that race ---- */

static void schedule(struct round *round, uint64_t *seed) {
    uint32_t index = round->used++;
    if (index >= RECORDS) return;
    struct record *record = &round->records[index];
    struct lsched_task *task = &record->task;
    *task = (struct lsched_task){.fn = on_run, .data = record, .release = on_release};
    task->delay = some_delay(seed);
    task->place = some_place(seed);
    if (one_in(seed, 8)) task->jitter = some_delay(seed);
    if (one_in(seed, 8)) {
        task->kind = one_in(seed, 2) ? LSCHED_FIXED_RATE : LSCHED_FIXED_DELAY;
        task->period = MAX_DELAY / 20 + some_delay(seed);
        if (task->kind == LSCHED_FIXED_RATE) task->missed = random_below(seed, 3);
    }
    record->round = round;
    record->steady = one_in(seed, 2);
    record->seed = random_below(seed, UINT64_MAX);
    record->not_before = nanos_now() + task->delay;

    bool was_running = lsched_state(round->pool) == LSCHED_RUNNING;
    lsched_id id = 0;
    enum lsched_status status = lsched_schedule(round->pool, task, &id);
    CHECK(status == LSCHED_SHUT_DOWN ? round->shuts_down : was_running);
    CHECK(status == LSCHED_OK || status == LSCHED_FULL || status == LSCHED_SHUT_DOWN);
    record->accepted = status == LSCHED_OK;
    record->id = id;
}

static void allow_from(struct record *record, lsched_nanos instant) {
    lsched_nanos old = record->not_before;
    while (instant < old && !atomic_compare_exchange_weak(&record->not_before, &old, instant)) {
    }
}

/* Whoever pauses or holds a task also lets it go, so a round can end with no call to rescue it. */
static void steer(lsched *pool, struct record *record, uint64_t *seed) {
    lsched_id id = record->id;
    lsched_nanos delay = some_delay(seed);
    switch (random_below(seed, record->steady ? 3 : 7)) {
    case 0: record->cancels += lsched_cancel(pool, id); break;
    case 1: lsched_due(pool, id, &delay); break;
    case 2:
        record->ever_paused = true;
        lsched_pause(pool, id);
        if (one_in(seed, 8)) sched_yield();
        lsched_resume(pool, id);
        break;
    case 3:
        allow_from(record, nanos_now());
        lsched_trigger(pool, id);
        break;
    case 4:
        allow_from(record, nanos_now() + delay);
        lsched_reschedule(pool, id, delay);
        break;
    case 5: lsched_move_waiting(pool, id, some_place(seed)); break;
    default:
        if (one_in(seed, 2)) lsched_move(pool, id, LSCHED_HELD);
        lsched_move(pool, id, some_place(seed));
    }
}

static void reconfigure(struct round *round, uint64_t *seed) {
    struct lsched_config config = lsched_defaults();
    config.workers = (int)random_below(seed, MAX_WORKERS + 1);
    if (one_in(seed, 2)) config.keep_alive = 1 + some_delay(seed);
    if (one_in(seed, 8)) config.max_pending = RECENT;
    config.periodic_after_shutdown = one_in(seed, 2);
    config.delayed_after_shutdown = !round->drops_tasks || one_in(seed, 2);
    config.precise = one_in(seed, 8);
    CHECK(lsched_configure(round->pool, &config) == LSCHED_OK);
    if (one_in(seed, 4)) lsched_prestart(round->pool);
}

static void check_alive(void *context, void *data, bool running) {
    (void)context, (void)running;
    CHECK(((struct record *)data)->releases == 0);
}

static void act(struct round *round, uint64_t *seed) {
    uint64_t choice = random_below(seed, 256), back = 1 + random_below(seed, RECENT);
    uint64_t index = round->used - back;
    if (choice < 112) {
        schedule(round, seed);
    } else if (choice < 244) {
        if (index < RECORDS && round->records[index].id)
            steer(round->pool, &round->records[index], seed);
    } else if (choice < 250) {
        add_chore(round, seed);
    } else if (choice < 253) {
        reconfigure(round, seed);
    } else if (choice == 253) {
        CHECK(lsched_stats(round->pool).largest_workers <= MAX_WORKERS);
    } else if (choice == 254) {
        lsched_each(round->pool, check_alive, NULL);
    } else if (round->drops_tasks) {
        lsched_cancel_first(round->pool);
    }
}

static void shut_down(struct round *round, uint64_t *seed) {
    if (round->drops_tasks && one_in(seed, 2))
        lsched_shutdown_now(round->pool, check_alive, NULL);
    else
        lsched_shutdown(round->pool);
}

/* ---- A round ---- */

static void ring(void *context) {
    struct home *home = context;
    pthread_mutex_lock(&home->lock);
    home->rung = true;
    pthread_cond_signal(&home->changed);
    pthread_mutex_unlock(&home->lock);
}

static void await_ring(struct home *home, lsched_nanos deadline) {
    struct timespec until = {deadline / LSCHED_SECOND, deadline % LSCHED_SECOND};
    pthread_mutex_lock(&home->lock);
    while (!home->rung && nanos_now() < deadline)
        pthread_cond_clockwait(&home->changed, &home->lock, CLOCK_MONOTONIC, &until);
    home->rung = false;
    pthread_mutex_unlock(&home->lock);
}

static void await_recent(struct round *round, uint64_t *seed) {
    uint64_t index = round->used - 1 - random_below(seed, RECENT);
    lsched_id id = index < RECORDS ? round->records[index].id : 0;
    if (id && lsched_wait(round->pool, id, some_delay(seed) / 4))
        CHECK(round->records[index].inside == 0);
}

static void *drive(void *argument) {
    struct driver *driver = argument;
    struct round *round = driver->round;
    uint64_t *seed = &driver->seed, last_open = random_below(seed, 2 * driver->steps);
    for (uint64_t step = 0; step < driver->steps; step++) {
        act(round, seed);
        if (one_in(seed, 128)) nap(some_delay(seed) / 4);
        if (one_in(seed, 64)) await_recent(round, seed);
        if (round->shuts_down && step == last_open) shut_down(round, seed);
    }
    if (round->shuts_down) shut_down(round, seed);
    round->over = true;
    /* These race with the pool's draining. */
    for (int i = 0; i < 8; i++) add_chore(round, seed);
    round->driving--;
    ring(lsched_get_config(round->pool).context);
    return NULL;
}

static void serve_home(struct round *round, struct home *home) {
    lsched_nanos give_up = nanos_now() + PATIENCE;
    while (round->driving > 0 || !lsched_wait_idle(round->pool, 0)) {
        if (!lsched_serve(round->pool, LSCHED_HOME, LSCHED_NEVER))
            await_ring(home, nanos_min(lsched_home_due(round->pool), give_up));
        CHECK(nanos_now() < give_up);
    }
}

/* Returns how many tasks were accepted. */
static long verify(const struct round *round, uint64_t completed_before) {
    long accepted = 0;
    uint64_t runs = 0;
    for (uint32_t i = 0; i < round->used && i < RECORDS; i++) {
        const struct record *record = &round->records[i];
        accepted += record->accepted;
        runs += record->runs;
        CHECK(record->releases == record->accepted);
        CHECK(record->cancels <= 1);
        if (!record->accepted) CHECK(record->runs == 0);
        if (!record->accepted || record->task.kind != LSCHED_ONCE) continue;
        bool excused =
            record->cancels || round->drops_tasks || (round->shuts_down && record->ever_paused);
        CHECK(record->runs == 1 || (record->runs == 0 && excused));
    }
    struct lsched_stats stats = lsched_stats(round->pool);
    CHECK(stats.pending == 0 && stats.active == 0 && stats.completed - completed_before == runs);
    CHECK(round->chores_owed == 0);
    if (round->shuts_down) CHECK(lsched_state(round->pool) == LSCHED_TERMINATED && !stats.workers);
    return accepted;
}

static long play_round(lsched *pool, bool shuts_down, uint64_t *seed) {
    struct round *round = calloc(1, sizeof *round);
    CHECK(round);
    round->pool = pool;
    round->shuts_down = shuts_down;
    round->drops_tasks = one_in(seed, 3);
    round->driving = DRIVERS;
    reconfigure(round, seed);
    uint64_t completed = lsched_stats(pool).completed, steps = MAX_STEPS >> random_below(seed, 11);

    struct driver drivers[DRIVERS];
    for (int i = 0; i < DRIVERS; i++) {
        drivers[i] = (struct driver){round, .seed = random_below(seed, UINT64_MAX), .steps = steps};
        CHECK(pthread_create(&drivers[i].thread, NULL, drive, &drivers[i]) == 0);
    }
    serve_home(round, lsched_get_config(pool).context);
    for (int i = 0; i < DRIVERS; i++) pthread_join(drivers[i].thread, NULL);
    long accepted = verify(round, completed);
    free(round);
    return accepted;
}

static lsched *new_pool(struct home *home) {
    struct lsched_config config = lsched_defaults();
    config.context = home;
    config.on_home_event = ring;
    lsched *pool;
    CHECK(lsched_create(&config, &pool) == LSCHED_OK);
    return pool;
}

int main(int argc, char **argv) {
    double seconds = argc == 2 ? strtod(argv[1], NULL) : 0;
    if (!(seconds > 0)) {
        fprintf(stderr, "usage: %s SECONDS\n", argv[0]);
        return 2;
    }
    struct home home = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, false};
    struct resident resident = resident_begin(seconds);
    lsched *lasting = new_pool(&home);
    lsched_nanos began = nanos_now();
    uint64_t seed = (uint64_t)began;
    long tasks = 0;
    double elapsed;
    do {
        alarm(4 * PATIENCE / LSCHED_SECOND); /* for a deadlock that takes this thread too */
        lsched *brief = new_pool(&home);
        tasks += play_round(brief, true, &seed);
        lsched_destroy(brief);
        tasks += play_round(lasting, false, &seed);
        elapsed = nanos_to_seconds(nanos_now() - began);
        resident_sample(&resident, elapsed, tasks);
    } while (elapsed < seconds);
    lsched_destroy(lasting);
    CHECK(!resident_grew(&resident));
    return 0;
}

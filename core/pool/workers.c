#include "core/pool/workers.h"

#include "core/base/service_thread.h"
#include "core/base/thread.h"
#include "core/base/waiter.h"
#include "core/pool/growth.h"

#include <stdlib.h>

/* How long the one thread of a pool of size zero stays for more work. */
#define LINGER (10 * LSCHED_MILLISECOND)

/* How long an extra worker does. */
#define EXTRA_KEEP_ALIVE (2 * LSCHED_SECOND)

/* Cancelling wakes nobody, so a worker that a task keeps past its time looks again this often. */
#define STANDBY LSCHED_SECOND

static void *thread_main(void *argument);

/* While this thread is a worker that has not retired. */
static _Thread_local const struct worker *this_worker;

/* ---- Starting threads. The pool's lock is held. ---- */

static struct worker *create_worker(lsched *pool, int number) {
    struct worker *worker = aligned_alloc(CACHE_LINE, sizeof *worker);
    struct waiter *waiter = waiter_new();
    if (!worker || !waiter) {
        waiter_free(waiter);
        free(worker);
        return NULL;
    }
    *worker = (struct worker){.pool = pool, .number = number, .waiter = waiter};
    run_queue_init(&worker->pinned, (uint16_t)(QUEUE_FIRST_WORKER + 2 * (number - 1)));
    run_queue_init(&worker->local, (uint16_t)(worker->pinned.index + 1));
    atomic_store(&pool->workers[number - 1], worker);
    if (number > pool->worker_slots) pool->worker_slots = number;
    return worker;
}

/* A new thread counts as sleeping and about to wake. */
static struct worker *start_worker(lsched *pool, int number, bool loaded) {
    if (pool->phase >= PHASE_DRAINED) return NULL;
    struct worker *worker = pool_worker(pool, number);
    if (!worker) worker = create_worker(pool, number);
    pthread_t thread;
    pool->start_failed = !worker || thread_start(&thread, thread_main, worker) != 0;
    if (pool->start_failed) return NULL;

    worker->predecessor = worker->thread;
    worker->has_predecessor = worker->has_thread;
    worker->thread = thread;
    worker->signal_mask = application_signal_mask();
    worker->has_thread = worker->alive = worker->sleeping = worker->starting = true;
    worker->loaded = loaded;
    worker->wake_at = WATCHED_ALWAYS;
    if (number <= pool->limit) pool->stand_in = 0;
    if (number > pool->limit) pool->extra_allowed--;
    pool->threads++;
    if (++pool->alive > pool->largest) pool->largest = pool->alive;
    return worker;
}

/* 0 if the pool is full. */
static int vacancy(lsched *pool) {
    int last = pool->extra_allowed > 0 ? pool->ceiling : pool->limit;
    for (int number = 1; number <= last; number++) {
        struct worker *worker = pool_worker(pool, number);
        if (!worker || !worker->alive) return number;
    }
    return 0;
}

/* ---- Leadership. The pool's lock is held. ---- */

struct run_queue *workers_first_free_queue(lsched *pool) {
    struct run_queue *first = &pool->queues[QUEUE_SHARED];
    lsched_nanos earliest = first->earliest;
    for (int number = pool->worker_slots; number > 0; number--) {
        struct worker *worker = pool_worker(pool, number);
        lsched_nanos due = worker ? worker->local.earliest : LSCHED_NEVER;
        if (due < earliest) {
            earliest = due;
            first = &worker->local;
        }
    }
    return first;
}

/* A free task may block, and would hold up its worker's pinned tasks. So while only a few workers
 * have any, free tasks wait for one of the others, or for one that the monitor adds. */
static bool shields_pinned_tasks(lsched *pool) {
    if (pool->alive >= pool->config.max_workers || pool->start_failed || pool->monitor_failed)
        return false;
    int loaded = 0;
    for (int number = pool->worker_slots; number > 0; number--) {
        const struct worker *worker = pool_worker(pool, number);
        loaded += worker && run_queue_members(&worker->pinned) > 0;
    }
    return loaded > 0 && loaded < pool->alive && loaded <= pool->limit;
}

/* Best is a worker with the fewest pinned tasks; then one past its hooks; then one that is not
 * extra, so that those can retire; then one that needs no waking. */
static struct worker *best_leader(lsched *pool, lsched_nanos due, const struct worker *self) {
    struct worker *best = NULL;
    int64_t best_merit = INT64_MIN;
    for (int number = 1; number <= pool->worker_slots; number++) {
        struct worker *worker = pool_worker(pool, number);
        if (!worker || !worker->sleeping || worker_is_surplus(worker)) continue;
        int64_t load = worker->loaded ? 1 + (int64_t)run_queue_members(&worker->pinned) : 0;
        int rank = 8 * !worker->starting + 4 * (number <= pool->limit) +
                   2 * (worker->wake_at <= due) + (worker == self);
        int64_t merit = rank - 16 * load;
        if (merit > best_merit) {
            best = worker;
            best_merit = merit;
        }
    }
    return best;
}

/* If only surplus workers are left, the first of them has to serve. */
static void appoint_stand_in(lsched *pool) {
    for (int number = 1; number <= pool->worker_slots; number++) {
        const struct worker *worker = pool_worker(pool, number);
        if (!worker || !worker->alive) continue;
        pool->stand_in = number > pool->limit ? number : 0;
        return;
    }
}

static void appoint_leader(lsched *pool, struct worker *self) {
    /* Whoever adds a task publishes it and then reads `watched`; this is the mirror image, so
     * one of the two sees the other. */
    pool->watched = LSCHED_NEVER;
    lsched_nanos due = workers_first_free_queue(pool)->earliest;

    struct worker *leader = best_leader(pool, due, self);
    int number = leader && !leader->loaded ? 0 : vacancy(pool);
    if (number && due == LSCHED_NEVER) {
        pool->leader = NULL;
        pool->has_spare = !pool->start_failed;
        return;
    }
    if (number && !(leader = start_worker(pool, number, false))) {
        appoint_stand_in(pool);
        leader = best_leader(pool, due, self);
    }

    bool shields = (!leader || leader->loaded) && shields_pinned_tasks(pool);
    if (shields) leader = NULL;
    if (leader && leader->wake_at > due) {
        leader->wake_at = leader == self ? due : WATCHED_ALWAYS;
        if (leader != self) waiter_wake(leader->waiter);
    }
    pool->leader = leader;
    pool->has_spare = shields || (leader && !leader->loaded);
    pool->watched = leader ? leader->wake_at : WATCHED_ALWAYS;
    if (!leader) growth_watch(pool);
    if (shields && pool->monitor_failed) appoint_leader(pool, self);
}

/* Appoints no new leader: with nothing else to watch, nobody need be woken to lead. */
static void stop_sleeping(struct worker *worker) {
    lsched *pool = worker->pool;
    worker->sleeping = worker->starting = worker->blocked = false;
    worker->next_survey = worker->cpu_time = 0;
    if (pool->leader && pool->leader != worker) return;

    const struct worker *next = best_leader(pool, LSCHED_NEVER, NULL);
    pool->leader = NULL;
    pool->has_spare = (next && !next->loaded) || (!pool->start_failed && vacancy(pool)) ||
                      shields_pinned_tasks(pool);
    pool->watched = next || vacancy(pool) ? LSCHED_NEVER : WATCHED_ALWAYS;
    if (!next) growth_watch(pool);
}

/* ---- Retiring. The pool's lock is held. ---- */

static lsched_nanos retirement_time(const struct worker *worker) {
    lsched *pool = worker->pool;
    if (pool->phase >= PHASE_DRAINED) return 0;
    if (worker->holds || run_queue_members(&worker->pinned)) return LSCHED_NEVER;
    if (worker_is_surplus(worker)) return 0;
    lsched_nanos keep_alive = pool->config.workers ? pool->config.keep_alive : LINGER;
    if (worker->number > pool->limit) keep_alive = nanos_min(keep_alive, EXTRA_KEEP_ALIVE);
    return nanos_after(worker->idle_since, keep_alive);
}

static bool has_free_tasks(lsched *pool) {
    for (unsigned index = 0; index < pool_queue_count(pool); index++) {
        const struct run_queue *queue = pool_queue(pool, index);
        if (queue && queue_is_free(index) && run_queue_members(queue)) return true;
    }
    return false;
}

/* False if a free task needs it: as the leader, or as the last, since another might not start. */
static bool retire(struct worker *worker) {
    lsched *pool = worker->pool;
    spinlock_acquire(&pool->queues[QUEUE_SHARED].lock);
    bool leads = pool->leader == worker && workers_first_free_queue(pool)->earliest != LSCHED_NEVER;
    bool needed =
        pool->phase < PHASE_DRAINED && (leads || (pool->alive == 1 && has_free_tasks(pool)));
    if (!needed) pool->alive--;
    spinlock_release(&pool->queues[QUEUE_SHARED].lock);
    if (needed) return false;
    worker->alive = worker->sleeping = false;
    if (pool->stand_in == worker->number) pool->stand_in = 0;
    appoint_leader(pool, NULL);
    return true;
}

/* False if the worker has retired instead. */
static bool sleep_or_retire(struct worker *worker, lsched_nanos deadline, bool may_retire) {
    lsched *pool = worker->pool;
    pthread_mutex_lock(&pool->lock);
    pool->extra_allowed = 0;
    pool->monitor_failed = false;
    worker->sleeping = true;
    worker->loaded = run_queue_members(&worker->pinned) > 0;
    worker->wake_at = nanos_min(deadline, worker->pinned.earliest);
    appoint_leader(pool, worker);

    lsched_nanos retire_at = may_retire ? retirement_time(worker) : LSCHED_NEVER;
    bool overdue = retire_at != LSCHED_NEVER && retire_at <= nanos_now();
    bool stays = !overdue || !retire(worker);
    if (stays) {
        lsched_nanos wake_at =
            nanos_min(worker->wake_at, overdue ? nanos_now() + STANDBY : retire_at);
        bool precise = pool->config.precise;
        pthread_mutex_unlock(&pool->lock);
        waiter_sleep(worker->waiter, wake_at, precise);
        pthread_mutex_lock(&pool->lock);
        stop_sleeping(worker);
    }
    pthread_mutex_unlock(&pool->lock);
    return stays;
}

/* ---- A thread's life ---- */

static bool has_due_task(void *context, lsched_nanos now) {
    struct worker *worker = context;
    return workers_first_free_queue(worker->pool)->earliest <= now ||
           worker->pinned.earliest <= now;
}

/* Having run out of work: true if more has come at once. */
static bool find_more_work(struct worker *worker) {
    lsched *pool = worker->pool;
    bool was_busy = worker->idle_since == LSCHED_NEVER;
    bool spins = was_busy && worker_takes_free_tasks(worker) && spin_wait_is_due(&worker->spin) &&
                 !atomic_exchange(&pool->spinning, true);
    if (was_busy) worker->idle_since = nanos_now();
    /* A full barrier, or two threads that end the last two tasks could each miss the other. */
    atomic_fetch_add(&worker->released, 0);
    pool_notice_idle(pool);
    if (!spins) return false;
    bool found = spin_wait_until(&worker->spin, has_due_task, worker, LSCHED_NEVER);
    pool->spinning = false;
    /* Whether it runs a task or sleeps next, it finds a leader for those that came meanwhile. */
    worker->next_survey = 0;
    return found;
}

static void work(struct worker *worker) {
    worker->idle_since = LSCHED_NEVER;
    do worker->pool->run_due_tasks(worker);
    while (find_more_work(worker) || sleep_or_retire(worker, LSCHED_NEVER, true));
}

static void *thread_main(void *argument) {
    struct worker *worker = argument;
    lsched *pool = worker->pool;
    const struct lsched_config *hooks = &pool->fixed;

    pthread_mutex_lock(&pool->lock);
    worker->thread_id = platform_thread_id();
    pthread_sigmask(SIG_SETMASK, &worker->signal_mask, NULL);
    pthread_t predecessor = worker->predecessor;
    bool has_predecessor = worker->has_predecessor;
    pthread_mutex_unlock(&pool->lock);
    if (has_predecessor) pthread_join(predecessor, NULL);
    if (hooks->on_worker_start) hooks->on_worker_start(hooks->context, worker->number);

    pthread_mutex_lock(&pool->lock);
    stop_sleeping(worker);
    pthread_mutex_unlock(&pool->lock);
    this_worker = worker;
    work(worker);
    this_worker = NULL;

    if (hooks->on_worker_stop) hooks->on_worker_stop(hooks->context, worker->number);
    pthread_mutex_lock(&pool->lock);
    pool->threads--;
    pthread_mutex_unlock(&pool->lock);
    pool_notice_idle(pool);
    return NULL;
}

/* ---- Entry points ---- */

static enum lsched_status why_not_started(lsched *pool) {
    return pool->phase >= PHASE_DRAINED ? LSCHED_SHUT_DOWN : LSCHED_NO_THREAD;
}

enum lsched_status workers_ensure(lsched *pool) {
    pthread_mutex_lock(&pool->lock);
    bool exists = pool->alive > 0 || start_worker(pool, 1, false);
    pthread_mutex_unlock(&pool->lock);
    return exists ? LSCHED_OK : why_not_started(pool);
}

static bool is_this_worker(const lsched *pool, int number) {
    return this_worker && this_worker->pool == pool && this_worker->number == number;
}

enum lsched_status workers_hold(lsched *pool, int number) {
    if (is_this_worker(pool, number)) return LSCHED_OK;
    pthread_mutex_lock(&pool->lock);
    struct worker *worker = pool_worker(pool, number);
    if (!worker || !worker->alive) worker = start_worker(pool, number, true);
    if (worker) worker->holds++;
    pthread_mutex_unlock(&pool->lock);
    return worker ? LSCHED_OK : why_not_started(pool);
}

void workers_unhold(lsched *pool, int number) {
    if (is_this_worker(pool, number)) return;
    struct worker *worker = pool_worker(pool, number);
    pthread_mutex_lock(&pool->lock);
    worker->holds--;
    /* Its standing as leader and its time to retire both depend on what it holds. */
    if (worker->sleeping && (!worker->loaded || !run_queue_members(&worker->pinned)))
        waiter_wake(worker->waiter);
    pthread_mutex_unlock(&pool->lock);
}

int lsched_prestart(lsched *pool) {
    int started = 0;
    pthread_mutex_lock(&pool->lock);
    for (int number;
         !pool->virtual_clock && (number = vacancy(pool)) && start_worker(pool, number, false);)
        started++;
    pthread_mutex_unlock(&pool->lock);
    return started;
}

/* Without the lock, which a thread that is gone may have held. */
bool lsched_lost_to_fork(lsched *pool) {
    for (int number = pool->worker_slots; number > 0; number--) {
        const struct worker *worker = pool_worker(pool, number);
        if (worker && waiter_is_inherited(worker->waiter)) return true;
    }
    return false;
}

void workers_appoint_leader(lsched *pool) {
    pthread_mutex_lock(&pool->lock);
    appoint_leader(pool, NULL);
    pthread_mutex_unlock(&pool->lock);
}

void workers_allow_extra(lsched *pool, int count) {
    pool->extra_allowed = count;
    appoint_leader(pool, NULL);
}

void workers_sleep(struct worker *worker, lsched_nanos deadline) {
    sleep_or_retire(worker, deadline, false);
}

void workers_join(lsched *pool) {
    growth_stop(pool);
    pool_wake_workers(pool);
    for (int number = pool->worker_slots; number > 0; number--) {
        struct worker *worker = pool_worker(pool, number);
        if (worker && worker->has_thread) pthread_join(worker->thread, NULL);
    }
}

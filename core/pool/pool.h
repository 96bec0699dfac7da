/* What the parts of the scheduler share.
 *
 * A *free* task may run on any worker. A *pinned* one runs on one worker only.
 *
 * Locks: a queue's lock guards its tasks; two are taken in index order. The pool's lock guards
 * the configuration and the workers' comings and goings, and is taken before a queue's. No
 * callback but a visitor runs under either. */
#ifndef CORE_POOL_POOL_H
#define CORE_POOL_POOL_H

#include "core/base/nanos.h"
#include "core/base/service_thread.h"
#include "core/base/spin_wait.h"
#include "core/pool/run_queue.h"

#include <signal.h>

enum phase {
    PHASE_OPEN,
    PHASE_SHUTDOWN,
    PHASE_STOPPING, /* no run starts */
    PHASE_DRAINED,  /* no task is left, or none will run; the workers leave */
    PHASE_TERMINATED,
};

/* Two queues for each worker follow these: its pinned one, then its local one. */
enum { QUEUE_SHARED, QUEUE_HOME, QUEUE_HELD, QUEUE_FIRST_WORKER };

struct worker {
    struct run_queue pinned; /* only this worker takes from it */
    struct run_queue local;  /* free tasks, kept off the shared lock; anyone takes from it */
    lsched *pool;
    int number;
    struct waiter *waiter;
    _Atomic uint64_t released;

    /* The worker's own thread only. */
    lsched_nanos next_survey; /* when to look at the other workers' local queues again */
    lsched_nanos last_seen;   /* their earliest deadline, at the last look */
    lsched_nanos idle_since;  /* LSCHED_NEVER while it finds work */
    struct spin_wait spin;

    /* Under the pool's lock. */
    pthread_t thread, predecessor;
    sigset_t signal_mask;
    bool has_thread, has_predecessor, alive;
    bool starting;         /* may be in a hook, or waiting for its predecessor's */
    bool sleeping, loaded; /* loaded: had pinned tasks when it went to sleep */
    lsched_nanos wake_at;
    int holds; /* tasks on their way to `pinned` */
    int thread_id;
    lsched_nanos cpu_time; /* when the monitor last looked; 0 if it has slept since */
    bool blocked;
};

/* What another folder keeps for one pool. It is destroyed once every task has been released. */
struct pool_extension {
    void (*destroy)(struct pool_extension *extension);
};

struct lsched {
    struct run_queue queues[QUEUE_FIRST_WORKER];

    _Alignas(CACHE_LINE) _Atomic uint64_t accepted;
    _Atomic uint64_t released;      /* by threads that are not workers */
    _Atomic uint64_t unused;        /* serial numbers that made no task */
    _Atomic uint64_t vacated_floor; /* a recent total, which spares most calls the sum */
    _Atomic uint64_t rejected;

    /* When the leader will next look at the free tasks. LSCHED_NEVER if someone could lead and
     * nobody does; WATCHED_ALWAYS if there is nobody to wake. Whoever leaves a free task that
     * is due earlier must call workers_appoint_leader, unless a worker is spinning. */
    _Alignas(CACHE_LINE) _Atomic lsched_nanos watched;
    _Atomic bool spinning;  /* a worker spins, and looks at the free tasks again when it stops */
    _Atomic bool has_spare; /* free tasks can count on a worker that has no pinned task */

    /* Written under the pool's lock, and read without it. */
    _Alignas(CACHE_LINE) _Atomic enum phase phase;
    _Atomic int limit, worker_slots;
    _Atomic int ceiling;  /* workers above `limit` and up to this are extra; the rest, surplus */
    _Atomic int alive;    /* falls only under the shared queue's lock too */
    _Atomic int stand_in; /* a surplus worker that takes free tasks since no other would start */
    _Atomic size_t max_pending;
    _Atomic bool delayed_after_shutdown, periodic_after_shutdown, virtual_clock;
    _Atomic lsched_nanos virtual_now;
    _Atomic int64_t virtual_origin; /* the wall time when that was 0, in microseconds */
    _Atomic(struct worker *) workers[LSCHED_MAX_WORKERS];
    struct lsched_config fixed;                   /* as created */
    void (*run_due_tasks)(struct worker *worker); /* what a worker does while it is awake */

    struct slab slab;

    pthread_mutex_t lock;
    pthread_cond_t settled;
    struct lsched_config config;
    struct pool_extension *extension;
    struct worker *leader;
    int threads, largest;
    bool start_failed; /* the last thread would not start, so do not count on another */

    /* See growth.h. */
    int extra_allowed; /* how many extra workers may start */
    struct service_thread monitor;
    pthread_cond_t saturated;
    bool has_monitor, monitor_parked;
    bool monitor_failed; /* it would not start; that is tried again once a worker has slept */
};

#define WATCHED_ALWAYS INT64_MIN

static inline lsched_nanos pool_now(const lsched *pool) {
    return pool->virtual_clock ? atomic_load(&pool->virtual_now) : nanos_now();
}

/* NULL if the worker with that number never existed. */
static inline struct worker *pool_worker(lsched *pool, int number) {
    return atomic_load_explicit(&pool->workers[number - 1], memory_order_acquire);
}

static inline bool worker_is_surplus(const struct worker *worker) {
    return worker->number > worker->pool->ceiling && worker->number != worker->pool->stand_in;
}

/* Free tasks may block, so a worker with pinned tasks leaves them to a worker that has none. */
static inline bool worker_is_shielded(const struct worker *worker) {
    return run_queue_members(&worker->pinned) && worker->pool->has_spare;
}

static inline bool worker_takes_free_tasks(const struct worker *worker) {
    return !worker_is_surplus(worker) && !worker_is_shielded(worker);
}

static inline bool queue_is_pinned(unsigned index) {
    return index >= QUEUE_FIRST_WORKER && (index - QUEUE_FIRST_WORKER) % 2 == 0;
}

static inline bool queue_is_free(unsigned index) {
    return index == QUEUE_SHARED || (index >= QUEUE_FIRST_WORKER && !queue_is_pinned(index));
}

static inline struct worker *queue_owner(lsched *pool, unsigned index) {
    return pool_worker(pool, (int)(index - QUEUE_FIRST_WORKER) / 2 + 1);
}

/* For a queue that is known to exist, such as one that a task names. */
static inline struct run_queue *pool_known_queue(lsched *pool, unsigned index) {
    if (index < QUEUE_FIRST_WORKER) return &pool->queues[index];
    struct worker *owner = queue_owner(pool, index);
    return queue_is_pinned(index) ? &owner->pinned : &owner->local;
}

/* NULL if the queue belongs to a worker that never existed. */
static inline struct run_queue *pool_queue(lsched *pool, unsigned index) {
    if (index >= QUEUE_FIRST_WORKER && !queue_owner(pool, index)) return NULL;
    return pool_known_queue(pool, index);
}

static inline unsigned pool_queue_count(lsched *pool) {
    return QUEUE_FIRST_WORKER + 2 * (unsigned)atomic_load(&pool->worker_slots);
}

/* How many accepted tasks have been released. Never more than the truth. */
uint64_t pool_released(lsched *pool);

/* Wakes every worker to look at the phase and the configuration again. */
void pool_wake_workers(lsched *pool);

/* Tells whoever waits for it if the last task has ended. Call with no lock held. */
void pool_notice_idle(lsched *pool);

/* Whether the phase and the policies leave this task another run. */
bool pool_allows(lsched *pool, const struct task *task, lsched_nanos due);

#endif

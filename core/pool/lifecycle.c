/* The scheduler's life: creation, configuration, shutdown and statistics. */
#include "core/base/thread.h"
#include "core/base/waiter.h"
#include "core/pool/task_ops.h"
#include "core/pool/worker_step.h"
#include "core/pool/workers.h"

#include <stdlib.h>
#include <unistd.h>

enum { MIN_DEFAULT_WORKERS = 4, DEFAULT_MAX_PENDING = 16000000 };

const char *lsched_strerror(enum lsched_status status) {
    switch (status) {
    case LSCHED_OK: return "no error";
    case LSCHED_INVALID: return "invalid argument";
    case LSCHED_NO_MEMORY: return "not enough memory";
    case LSCHED_NO_THREAD:
        return "cannot start a worker thread for want of threads, descriptors or memory";
    case LSCHED_FULL: return "the scheduler holds max_pending tasks";
    case LSCHED_SHUT_DOWN: return "the scheduler is shut down";
    case LSCHED_ENDED: return "the task has ended";
    case LSCHED_UNAVAILABLE: return "an optional module or a database is not available";
    }
    return "unknown error";
}

/* ---- Configuration ---- */

struct lsched_config lsched_defaults(void) {
    long cores = sysconf(_SC_NPROCESSORS_ONLN);
    long quota = platform_cpu_quota("/sys/fs/cgroup");
    if (cores > quota) cores = quota;
    if (cores > LSCHED_MAX_WORKERS) cores = LSCHED_MAX_WORKERS;
    return (struct lsched_config){
        .workers = cores > MIN_DEFAULT_WORKERS ? (int)cores : MIN_DEFAULT_WORKERS,
        .keep_alive = LSCHED_NEVER,
        .max_pending = DEFAULT_MAX_PENDING,
        .delayed_after_shutdown = true,
    };
}

static bool is_valid(const struct lsched_config *config) {
    return config->workers >= 0 && config->workers <= LSCHED_MAX_WORKERS &&
           config->max_workers >= 0 && config->max_workers <= LSCHED_MAX_WORKERS &&
           config->keep_alive > 0 && config->max_pending > 0 &&
           config->max_pending <= LSCHED_MAX_TASKS;
}

static void adopt(lsched *pool, const struct lsched_config *config) {
    pool->config.workers = config->workers;
    pool->config.keep_alive = config->keep_alive;
    pool->config.precise = config->precise;
    pool->max_pending = pool->config.max_pending = config->max_pending;
    pool->delayed_after_shutdown = pool->config.delayed_after_shutdown =
        config->delayed_after_shutdown;
    pool->periodic_after_shutdown = pool->config.periodic_after_shutdown =
        config->periodic_after_shutdown;
    if (config->virtual_clock && !pool->virtual_clock) pool->virtual_now = 0;
    pool->virtual_clock = pool->config.virtual_clock = config->virtual_clock;
    pool->limit = config->workers ? config->workers : 1;
    pool->config.max_workers = config->max_workers;
    pool->ceiling = config->max_workers > pool->limit ? (int)config->max_workers : pool->limit;
}

struct lsched_config lsched_get_config(lsched *pool) {
    pthread_mutex_lock(&pool->lock);
    struct lsched_config config = pool->config;
    pthread_mutex_unlock(&pool->lock);
    return config;
}

enum lsched_status lsched_configure(lsched *pool, const struct lsched_config *config) {
    if (!is_valid(config)) return LSCHED_INVALID;
    if (config->virtual_clock != pool->virtual_clock && !lsched_is_idle(pool))
        return LSCHED_INVALID;
    pthread_mutex_lock(&pool->lock);
    adopt(pool, config);
    pthread_mutex_unlock(&pool->lock);
    pool_wake_workers(pool);
    workers_appoint_leader(pool);
    if (pool->phase == PHASE_SHUTDOWN) tasks_sweep(pool, NULL, NULL);
    return LSCHED_OK;
}

/* ---- Creation ---- */

enum lsched_status lsched_create(const struct lsched_config *config, lsched **created) {
    struct lsched_config settings = config ? *config : lsched_defaults();
    if (!is_valid(&settings)) return LSCHED_INVALID;
    lsched *pool = aligned_alloc(CACHE_LINE, sizeof *pool);
    if (!pool) return LSCHED_NO_MEMORY;
    *pool = (lsched){.watched = LSCHED_NEVER,
                     .has_spare = true,
                     .fixed = settings,
                     .run_due_tasks = worker_run_due_tasks,
                     .config = settings,
                     .lock = PTHREAD_MUTEX_INITIALIZER};
    thread_init_condition(&pool->settled);
    thread_init_condition(&pool->saturated);
    for (unsigned index = 0; index < QUEUE_FIRST_WORKER; index++)
        run_queue_init(&pool->queues[index], (uint16_t)index);
    slab_init(&pool->slab);
    adopt(pool, &settings);
    *created = pool;
    return LSCHED_OK;
}

static void enter_phase(lsched *pool, enum phase phase) {
    pthread_mutex_lock(&pool->lock);
    if (pool->phase < phase) pool->phase = phase;
    pthread_mutex_unlock(&pool->lock);
}

void lsched_destroy(lsched *pool) {
    if (!pool) return;
    lsched_shutdown_now(pool, NULL, NULL);
    enter_phase(pool, PHASE_DRAINED);
    workers_join(pool);
    tasks_abandon(pool);
    if (pool->extension) pool->extension->destroy(pool->extension);

    for (unsigned index = 0; index < pool_queue_count(pool); index++)
        if (pool_queue(pool, index)) run_queue_free(pool_queue(pool, index));
    for (int number = pool->worker_slots; number > 0; number--) {
        struct worker *worker = pool_worker(pool, number);
        if (worker) waiter_free(worker->waiter);
        free(worker);
    }
    slab_free(&pool->slab);
    pthread_cond_destroy(&pool->settled);
    pthread_cond_destroy(&pool->saturated);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

lsched_nanos lsched_now(const lsched *pool) {
    return pool_now(pool);
}

/* ---- Ending ---- */

void lsched_shutdown(lsched *pool) {
    enter_phase(pool, PHASE_SHUTDOWN);
    tasks_sweep(pool, NULL, NULL);
    pool_notice_idle(pool);
}

void lsched_shutdown_now(lsched *pool, lsched_visit_fn *visit, void *context) {
    enter_phase(pool, PHASE_STOPPING);
    tasks_sweep(pool, visit, context);
    pool_notice_idle(pool);
}

enum lsched_state lsched_state(lsched *pool) {
    enum phase phase = pool->phase;
    if (phase == PHASE_OPEN) return LSCHED_RUNNING;
    return phase == PHASE_TERMINATED ? LSCHED_TERMINATED : LSCHED_SHUTDOWN;
}

/* With no task, whether the whole scheduler has settled. */
static bool has_settled(lsched *pool, const struct task *task, lsched_id id) {
    if (task) return task->id != id;
    return pool->phase == PHASE_OPEN ? lsched_is_idle(pool) : pool->phase == PHASE_TERMINATED;
}

static bool wait_to_settle(lsched *pool, const struct task *task, lsched_id id,
                           lsched_nanos timeout) {
    lsched_nanos deadline = nanos_after(nanos_now(), timeout);
    pthread_mutex_lock(&pool->lock);
    bool settled;
    while (!(settled = has_settled(pool, task, id)) && nanos_now() < deadline)
        thread_await(&pool->settled, &pool->lock, deadline);
    pthread_mutex_unlock(&pool->lock);
    return settled;
}

bool lsched_wait_idle(lsched *pool, lsched_nanos timeout) {
    return wait_to_settle(pool, NULL, 0, timeout);
}

struct awaited_task {
    const struct task *task;
    lsched_id id;
};

static bool has_ended(void *context, lsched_nanos now) {
    (void)now;
    const struct awaited_task *awaited = context;
    return awaited->task->id != awaited->id;
}

static bool ends_at_once(lsched *pool, lsched_id id, lsched_nanos timeout) {
    static _Thread_local struct spin_wait spin;
    struct awaited_task awaited = {id ? slab_at(&pool->slab, task_index(id)) : NULL, id};
    return awaited.task && timeout > 0 && spin_wait_is_due(&spin) &&
           spin_wait_until(&spin, has_ended, &awaited, nanos_after(nanos_now(), timeout));
}

bool lsched_wait(lsched *pool, lsched_id id, lsched_nanos timeout) {
    if (ends_at_once(pool, id, timeout)) return true;
    struct locked locked;
    if (!lock_task(pool, id, NULL, &locked)) return true;
    locked.task->awaited = true;
    unlock_queues(&locked);
    return wait_to_settle(pool, locked.task, id, timeout);
}

/* ---- Statistics ---- */

/* Every queue is locked at once, so that a task on the move is counted exactly once. */
struct lsched_stats lsched_stats(lsched *pool) {
    struct lsched_stats stats = {.rejected = pool->rejected};
    struct histogram lateness = {0};
    struct run_queue *queues[QUEUE_FIRST_WORKER + 2 * LSCHED_MAX_WORKERS];
    unsigned count = 0;
    for (unsigned index = 0; index < pool_queue_count(pool); index++) {
        struct run_queue *queue = pool_queue(pool, index);
        if (!queue) continue;
        spinlock_acquire(&queue->lock);
        queues[count++] = queue;
    }
    while (count > 0) {
        struct run_queue *queue = queues[--count];
        stats.pending += (uint64_t)queue->pending;
        stats.active += (uint64_t)queue->active;
        stats.completed += queue->completed;
        stats.failed += queue->failed;
        stats.interrupted += queue->interrupted;
        stats.missed += queue->missed;
        stats.cancelled += queue->cancelled;
        histogram_merge(&lateness, &queue->lateness);
        spinlock_release(&queue->lock);
    }
    stats.late_p50 = histogram_quantile(&lateness, 0.5);
    stats.late_p90 = histogram_quantile(&lateness, 0.9);
    stats.late_p99 = histogram_quantile(&lateness, 0.99);
    stats.late_max = lateness.max;

    pthread_mutex_lock(&pool->lock);
    stats.workers = pool->alive;
    stats.largest_workers = pool->largest;
    for (int number = pool->worker_slots; number > 0; number--) {
        const struct worker *worker = pool_worker(pool, number);
        stats.busy_workers += worker && worker->alive && !worker->sleeping;
    }
    pthread_mutex_unlock(&pool->lock);
    return stats;
}

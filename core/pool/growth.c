#include "core/pool/growth.h"

#include "core/base/thread.h"
#include "core/pool/workers.h"

#define INTERVAL (4 * LSCHED_MILLISECOND)

/* A worker that computes for longer than this in one interval is busy, whatever else it does. */
#define BUSY_TIME (INTERVAL / 10)

static bool needs_watching(const lsched *pool) {
    return pool->alive < pool->config.max_workers && !pool->leader &&
           pool->watched == WATCHED_ALWAYS && pool->phase < PHASE_DRAINED;
}

/* Little CPU time may also mean a loaded machine or a contended lock, which more threads would not
 * help, so the kernel is asked. That is slow, and is not repeated for a blocked worker that has not
 * run since. */
static void sample(struct worker *worker) {
    clockid_t clock;
    if (pthread_getcpuclockid(worker->thread, &clock) != 0) return;
    lsched_nanos before = worker->cpu_time;
    worker->cpu_time = nanos_read(clock);
    if (worker->blocked && worker->cpu_time == before) return;
    worker->blocked = before && worker->cpu_time - before < BUSY_TIME &&
                      platform_thread_is_blocked(worker->thread_id);
}

/* A worker that keeps to its pinned tasks is no help to the free ones, so it does not count. */
static int count_unblocked(lsched *pool) {
    int count = 0;
    for (int number = pool->worker_slots; number > 0; number--) {
        struct worker *worker = pool_worker(pool, number);
        if (!worker || !worker->alive || worker->sleeping) continue;
        sample(worker);
        count += !worker->blocked && !worker_is_shielded(worker);
    }
    return count;
}

static void monitor(void *context) {
    lsched *pool = context;
    pthread_mutex_lock(&pool->lock);
    while (pool->phase < PHASE_DRAINED) {
        pool->monitor_parked = !needs_watching(pool);
        if (pool->monitor_parked) {
            pthread_cond_wait(&pool->saturated, &pool->lock);
            continue;
        }
        thread_await(&pool->saturated, &pool->lock, nanos_now() + INTERVAL);
        if (needs_watching(pool)) workers_allow_extra(pool, pool->limit - count_unblocked(pool));
    }
    pthread_mutex_unlock(&pool->lock);
}

void growth_watch(lsched *pool) {
    if (!needs_watching(pool)) return;
    if (!pool->has_monitor) {
        pool->monitor =
            (struct service_thread){.name = "sched-monitor", .run = monitor, .context = pool};
        pool->has_monitor = service_thread_start(&pool->monitor);
        pool->monitor_failed = !pool->has_monitor;
    } else if (pool->monitor_parked) {
        pool->monitor_parked = false;
        pthread_cond_signal(&pool->saturated);
    }
}

void growth_stop(lsched *pool) {
    pthread_mutex_lock(&pool->lock);
    bool started = pool->has_monitor;
    pthread_cond_signal(&pool->saturated);
    pthread_mutex_unlock(&pool->lock);
    if (started) service_thread_join(&pool->monitor);
}

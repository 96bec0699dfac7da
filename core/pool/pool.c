#include "core/pool/pool.h"

#include "core/base/waiter.h"

bool pool_allows(lsched *pool, const struct task *task, lsched_nanos due) {
    enum phase phase = pool->phase;
    if (phase == PHASE_OPEN || task->chore) return true;
    if (phase != PHASE_SHUTDOWN) return false;
    if (task->timing && task->timing->paused) return false;
    if (timing_repeats(task->timing)) return pool->periodic_after_shutdown;
    return pool->delayed_after_shutdown || due <= pool_now(pool);
}

void pool_wake_workers(lsched *pool) {
    for (int number = pool->worker_slots; number > 0; number--) {
        struct worker *worker = pool_worker(pool, number);
        if (worker) waiter_wake(worker->waiter);
    }
}

uint64_t pool_released(lsched *pool) {
    uint64_t released = pool->released;
    for (int number = pool->worker_slots; number > 0; number--) {
        struct worker *worker = pool_worker(pool, number);
        if (worker) released += worker->released;
    }
    return released;
}

/* Releases are read first: a task that was released had been accepted, and so had its children. */
bool lsched_is_idle(lsched *pool) {
    uint64_t released = pool_released(pool);
    return released == pool->accepted;
}

void pool_notice_idle(lsched *pool) {
    if (!lsched_is_idle(pool)) return;
    pthread_mutex_lock(&pool->lock);
    bool ending = pool->phase != PHASE_OPEN && lsched_is_idle(pool);
    if (ending && pool->phase < PHASE_DRAINED) {
        pool->phase = PHASE_DRAINED;
        pool_wake_workers(pool);
    }
    if (ending && pool->threads == 0) pool->phase = PHASE_TERMINATED;
    pthread_cond_broadcast(&pool->settled);
    pthread_mutex_unlock(&pool->lock);
    if (pool->fixed.on_home_event) pool->fixed.on_home_event(pool->fixed.context);
}

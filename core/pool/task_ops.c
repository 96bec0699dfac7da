#include "core/pool/task_ops.h"

#include "core/base/waiter.h"
#include "core/pool/workers.h"

#include <stdlib.h>

/* ---- Locking ---- */

void unlock_queues(const struct locked *locked) {
    spinlock_release(&locked->queue->lock);
    if (locked->other && locked->other != locked->queue) spinlock_release(&locked->other->lock);
}

static inline bool lock_slot(lsched *pool, struct task *task, lsched_id id, struct run_queue *other,
                             struct locked *locked) {
    while (atomic_load_explicit(&task->id, memory_order_acquire) == id) {
        unsigned index = atomic_load_explicit(&task->queue, memory_order_acquire);
        *locked = (struct locked){task, pool_known_queue(pool, index), other};
        if (other && other->index < index) spinlock_acquire(&other->lock);
        spinlock_acquire(&locked->queue->lock);
        if (other && other->index > index) spinlock_acquire(&other->lock);
        if (task->queue == index && task_id(task) == id) return true;
        unlock_queues(locked);
    }
    return false;
}

bool lock_task(lsched *pool, lsched_id id, struct run_queue *other, struct locked *locked) {
    struct task *task = id ? slab_at(&pool->slab, task_index(id)) : NULL;
    return task && lock_slot(pool, task, id, other, locked);
}

bool lock_next_task(lsched *pool, uint32_t *index, struct locked *locked) {
    for (struct task *task; (task = slab_at(&pool->slab, (*index)++));)
        if (lock_task(pool, task_id(task), NULL, locked)) return true;
    return false;
}

/* ---- After a change ---- */

void wake_for_deadline(lsched *pool, struct run_queue *queue) {
    if (queue_is_free(queue->index)) {
        if (!pool->spinning && queue->earliest < pool->watched) workers_appoint_leader(pool);
    } else if (queue_is_pinned(queue->index)) {
        waiter_wake(queue_owner(pool, queue->index)->waiter);
    } else if (queue->index == QUEUE_HOME && pool->fixed.on_home_event) {
        pool->fixed.on_home_event(pool->fixed.context);
    }
}

void wake_if_empty(lsched *pool, struct run_queue *queue) {
    if (queue_is_pinned(queue->index) && !run_queue_members(queue)) wake_for_deadline(pool, queue);
}

void publish_and_unlock(lsched *pool, const struct locked *locked) {
    bool earlier = run_queue_publish(locked->queue);
    unlock_queues(locked);
    if (earlier) wake_for_deadline(pool, locked->queue);
}

void count_release(lsched *pool) {
    pool->released++;
    pool_notice_idle(pool);
}

static void end_and_unlock(lsched *pool, const struct locked *locked, struct worker *worker) {
    bool awaited = locked->task->awaited;
    struct ended_task ended = run_queue_end(locked->queue, &pool->slab, locked->task);
    run_queue_publish(locked->queue);
    unlock_queues(locked);
    if (ended.timing) {
        struct trigger *trigger = ended.timing->links.trigger;
        if (trigger && trigger->type->close) trigger->type->close(trigger);
        free(ended.timing);
    }
    if (ended.release) ended.release(ended.data);
    if (awaited) {
        pthread_mutex_lock(&pool->lock);
        pthread_cond_broadcast(&pool->settled);
        pthread_mutex_unlock(&pool->lock);
    }

    if (!worker || locked->queue != &worker->pinned) wake_if_empty(pool, locked->queue);
    if (!worker) {
        count_release(pool);
        return;
    }
    /* A worker looks for the end of all work when it sleeps. */
    uint64_t released = atomic_load_explicit(&worker->released, memory_order_relaxed);
    atomic_store_explicit(&worker->released, released + 1, memory_order_release);
}

void cancel_and_unlock(lsched *pool, const struct locked *locked) {
    if (run_queue_cancel(locked->queue, locked->task))
        end_and_unlock(pool, locked, NULL);
    else
        unlock_queues(locked);
}

/* ---- Finishing a run ---- */

void task_finish(lsched *pool, struct task *task, const struct lsched_run *run,
                 struct worker *worker) {
    struct locked locked;
    if (!lock_slot(pool, task, run->id, NULL, &locked)) return;
    struct run_queue *queue = locked.queue;
    bool needs_end = task->timing && (timing_needs_end(task->timing) || task->timing->triggered);
    lsched_nanos now = needs_end ? pool_now(pool) : run->started;

    if (!run_queue_finish(queue, task, run, now)) {
        end_and_unlock(pool, &locked, worker);
    } else if (pool->phase != PHASE_OPEN && task->state == TASK_WAITING &&
               !pool_allows(pool, task, heap_due(&queue->heap, task))) {
        run_queue_cancel(queue, task);
        end_and_unlock(pool, &locked, worker);
    } else {
        bool earlier = run_queue_publish(queue);
        unlock_queues(&locked);
        bool own = worker && (queue == &worker->pinned || queue == &worker->local);
        if (earlier && !own) wake_for_deadline(pool, queue);
    }
}

/* ---- Every task ---- */

void lsched_each(lsched *pool, lsched_visit_fn *visit, void *context) {
    struct locked locked;
    for (uint32_t index = 0; lock_next_task(pool, &index, &locked); unlock_queues(&locked))
        if (!locked.task->chore)
            visit(context, task_data(locked.task), locked.task->state != TASK_WAITING);
}

void tasks_sweep(lsched *pool, lsched_visit_fn *visit, void *context) {
    /* Waits out whoever saw the old phase under a lock. */
    for (unsigned index = 0; index < pool_queue_count(pool); index++) {
        struct run_queue *queue = pool_queue(pool, index);
        if (!queue) continue;
        spinlock_acquire(&queue->lock);
        spinlock_release(&queue->lock);
    }
    struct locked locked;
    for (uint32_t index = 0; lock_next_task(pool, &index, &locked);) {
        struct task *task = locked.task;
        bool waiting = task->state == TASK_WAITING;
        bool refused = waiting && !pool_allows(pool, task, heap_due(&locked.queue->heap, task));
        if (visit && !task->chore) visit(context, task_data(task), !waiting);
        if (refused)
            cancel_and_unlock(pool, &locked);
        else
            unlock_queues(&locked);
    }
}

void tasks_abandon(lsched *pool) {
    struct locked locked;
    for (uint32_t index = 0; lock_next_task(pool, &index, &locked);)
        end_and_unlock(pool, &locked, NULL);
}

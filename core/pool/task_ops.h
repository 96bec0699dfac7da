/* Changes to one task: finds and locks its queue, drives the state machine, and afterwards wakes
 * whoever the change concerns. Call these with no lock held. */
#ifndef CORE_POOL_TASK_OPS_H
#define CORE_POOL_TASK_OPS_H

#include "core/pool/pool.h"

/* A task and the locks held for it. `other` may be NULL, or the same as `queue`. */
struct locked {
    struct task *task;
    struct run_queue *queue, *other;
};

/* Locks the task's queue, and `other` too. False if the task has ended. */
bool lock_task(lsched *pool, lsched_id id, struct run_queue *other, struct locked *locked);

/* Locks the next task in slot order from `*index` on. False after the last. */
bool lock_next_task(lsched *pool, uint32_t *index, struct locked *locked);

void unlock_queues(const struct locked *locked);
void publish_and_unlock(lsched *pool, const struct locked *locked);
void cancel_and_unlock(lsched *pool, const struct locked *locked);

/* Tells whoever serves the queue that it has an earlier deadline. */
void wake_for_deadline(lsched *pool, struct run_queue *queue);

/* A worker whose last pinned task has gone may now lead or retire. */
void wake_if_empty(lsched *pool, struct run_queue *queue);

/* For a thread that is not a worker: one more accepted task is gone. */
void count_release(lsched *pool);

/* Ends the call of a task's function, on `worker` or NULL. */
void task_finish(lsched *pool, struct task *task, const struct lsched_run *run,
                 struct worker *worker);

/* Cancels every task that pool_allows no longer does, visiting each first. */
void tasks_sweep(lsched *pool, lsched_visit_fn *visit, void *context);

/* Releases every task, in whatever state. No callback may be in progress. */
void tasks_abandon(lsched *pool);

#endif

/* Changes to one task: finds and locks its queue, drives the state machine, and afterwards wakes
 * whoever the change concerns. Call these with no lock held. */
#ifndef LSCHED_TASKS_H
#define LSCHED_TASKS_H

#include "pool.h"

/* Ends the call of a task's function, on `worker` or NULL. */
void tasks_finish(lsched *pool, struct task *task, const struct lsched_run *run,
                  struct worker *worker);

/* Cancels every task that pool_allows no longer does, visiting each first. */
void tasks_sweep(lsched *pool, lsched_visit_fn *visit, void *context);

/* Releases every task, in whatever state. No callback may be in progress. */
void tasks_abandon(lsched *pool);

#endif

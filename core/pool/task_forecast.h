/* Where a task will stand, without stopping it as task_freeze does. Any thread. */
#ifndef CORE_POOL_TASK_FORECAST_H
#define CORE_POOL_TASK_FORECAST_H

#include "core/pool/task_freeze.h"

/* Sets `turn` to the task's next one. For a task in a run, that is the turn it would have if `run`
 * ended now, and the runs that it would then miss are added to `missed`. False if the task has
 * ended, or is in a run and `run` is NULL. */
bool task_forecast(lsched *pool, lsched_id id, const struct lsched_run *run, struct turn *turn,
                   uint64_t *missed);

#endif

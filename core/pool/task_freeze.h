/* Passing a task's next turn to another task, perhaps in another pool. Any thread. */
#ifndef CORE_POOL_TASK_FREEZE_H
#define CORE_POOL_TASK_FREEZE_H

#include "core/pool/trigger.h"

/* The fields of the same names in timing.h. */
struct turn {
    lsched_nanos slot, start;
    bool triggered;
    struct trigger_progress progress; /* if it has a trigger */
};

enum freeze {
    FREEZE_ENDED,
    FREEZE_RUNNING, /* or there was no memory to freeze it; ask again later */
    FREEZE_WAITING, /* and `turn` is its next one */
};

/* From now on the task starts no run, even if it is resumed or triggered. May be repeated. */
enum freeze task_freeze(lsched *pool, lsched_id id, struct turn *turn);

/* Lets a frozen task run again: at `turn`, or if that is NULL, at its own. */
void task_thaw(lsched *pool, lsched_id id, const struct turn *turn);

#endif

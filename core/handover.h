/* Passing a task's next turn to another task, perhaps in another pool. Any thread. */
#ifndef LSCHED_HANDOVER_H
#define LSCHED_HANDOVER_H

#include "lsched.h"

/* The fields of the same names in timing.h. */
struct turn {
    lsched_nanos slot, start;
    bool triggered;
};

enum hold {
    HOLD_ENDED,
    HOLD_RUNNING, /* or there was no memory to hold it; ask again later */
    HOLD_WAITING, /* and `turn` is its next one */
};

/* From now on the task starts no run, even if it is resumed or triggered. It may be held again. */
enum hold handover_hold(lsched *pool, lsched_id id, struct turn *turn);

/* Lets a held task run again: at `turn`, or if that is NULL, at its own. */
void handover_release(lsched *pool, lsched_id id, const struct turn *turn);

#endif

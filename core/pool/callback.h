/* An application's function whose task has a timeout or a trigger. The task's data is then a struct
 * callback, which calls the function; a plain task needs none. */
#ifndef CORE_POOL_CALLBACK_H
#define CORE_POOL_CALLBACK_H

#include "core/pool/trigger.h"

struct callback {
    void *data; /* first, for task_data */
    lsched_fn *fn;
    lsched_release_fn *release;
    struct trigger *trigger;
    lsched_nanos timeout;

    /* Of the run in progress. */
    lsched_nanos deadline;
    _Atomic bool interrupted;
    const char *error; /* what the trigger is told if the run fails */
};

/* As lsched_schedule. It takes over the reference to `trigger`, which may be NULL, even if it
 * fails. The trigger's `data` becomes the struct callback. */
enum lsched_status callback_schedule(lsched *pool, const struct lsched_task *task,
                                     struct trigger *trigger, lsched_id *id);

/* Any thread, while the run cannot end. Makes lsched_interrupted true for the rest of it. */
void callback_interrupt(void *callback);

#endif

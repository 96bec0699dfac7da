/* How metrics and status reports follow schedulers and runs, without host/job knowing them.
 * None of these makes a Lua call, and only `missed` is called under a lock. */
#ifndef HOST_JOB_OBSERVER_H
#define HOST_JOB_OBSERVER_H

#include "host/job/job.h"

/* What an observer keeps for one scheduler. */
struct run_stats;

struct observer {
    /* Adds a run listener to the scheduler. NULL if out of memory. Until `close`, the observer may
     * look at the scheduler and its host from any thread. */
    struct run_stats *(*open)(struct observer *observer, struct scheduler *scheduler);
    void (*close)(struct run_stats *run_stats);

    /* Any thread. A repeating task has been scheduled with a `name`. */
    void (*declared)(const struct job *job);

    /* Any thread. After a reload `successor`, which has not run yet, goes on from `old`. */
    void (*inherit)(const struct job *successor, const struct job *old);

    /* Any thread, under the lock of the job's task. It has dropped or folded that many runs. */
    void (*missed)(const struct job *job, uint64_t runs);
};

#endif

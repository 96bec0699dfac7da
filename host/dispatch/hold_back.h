/* A job that captures only libraries leaves at the call, so that it starts whether or not the
 * script waits. A script that waits for one such job after another would spend its time on
 * hand-overs. So past the budget, the first job after a wait is held back: the next wait finds it
 * at home, and if none comes at once it leaves after all. */
#ifndef HOST_DISPATCH_HOLD_BACK_H
#define HOST_DISPATCH_HOLD_BACK_H

#include "host/job/job.h"

struct hold_back {
    struct job *job;        /* the first since the last wait, with a reference; or NULL */
    _Atomic lsched_id held; /* that job, while it is held back; changed under the host's lock */
    bool is_armed;          /* under that lock too */
};

/* Call before giving such a job to the core. If it returns true, queue the job at home and then
 * call hold_back_start. */
bool hold_back_wanted(struct job *job, const struct lsched_task *task);
void hold_back_start(struct job *job);

/* As the script waits. */
void hold_back_end(struct state *root);

#endif

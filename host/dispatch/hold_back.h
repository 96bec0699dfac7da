/* A job that captures only libraries leaves at the call, so that it starts whether or not the
 * script waits. A script that waits for one such job after another would spend its time on
 * hand-overs. So past the budget, the first such job after a wait or a run at home is held back: it
 * is queued at home, and if home does not come to it at once, it leaves after all. */
#ifndef HOST_DISPATCH_HOLD_BACK_H
#define HOST_DISPATCH_HOLD_BACK_H

#include "host/job/job.h"

struct hold_back {
    struct job *job;        /* that first job, with a reference; or NULL */
    _Atomic lsched_id held; /* that job, while it is held back; changed under the host's lock */
    bool is_armed;          /* under that lock too */
};

/* Call before giving such a job to the core. If it returns true, queue the job at home and then
 * call hold_back_start. */
bool hold_back_wanted(struct job *job, const struct lsched_task *task);
void hold_back_start(struct job *job);

/* As the script waits, and after each run at home: pays for the first job if it has left, so that
 * the next such job is a first again. */
void hold_back_settle(struct state *root);

/* As hold_back_settle, but also makes a job that is held back an ordinary job at home. */
void hold_back_end(struct state *root);

#endif

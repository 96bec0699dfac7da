/* Timers that interrupt, or give up on, runs that last too long. They run in the host's `timers`
 * pool, which has a thread of its own, so they fire while every worker is busy. */
#ifndef HOST_JOB_TIMEOUT_H
#define HOST_JOB_TIMEOUT_H

#include "host/job/job.h"

/* By the thread that runs the job. */
enum lsched_status timeout_start(struct job *job);

/* True if the timeout interrupted the run. The next run starts clean. */
bool timeout_stop(struct job *job);

/* As lua_pcall, for a script's code that is no part of a run, such as a hook. It gets the
 * application's `max_timeout`, in real time, and fails if no timer can be started. */
int timeout_pcall(lua_State *L, int arguments, int results, int handler);

/* After an immediate shutdown: if runs outlast the grace period, they are reported and the
 * scheduler is abandoned, which ends the waits for it. Any thread. */
void timeout_start_grace(struct scheduler *scheduler);

#endif

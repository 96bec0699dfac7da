/* Running a job in the state where it has been placed. */
#ifndef HOST_JOB_RUN_H
#define HOST_JOB_RUN_H

#include "host/job/job.h"

/* Starts a run, or resumes one. True if it has ended, and `ended` is for completion_end_run. False
 * if it is waiting or did not begin, and `run` then says so. */
bool run_job(struct state *state, struct job *job, struct lsched_run *run, struct run_event *ended);

#endif

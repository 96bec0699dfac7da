/* Running a job: the function that the core calls for every Lua task. */
#ifndef HOST_JOB_RUN_H
#define HOST_JOB_RUN_H

#include "core/lsched.h"

lsched_fn run_job;

#endif

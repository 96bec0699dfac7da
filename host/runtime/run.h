/* Running a job: the function that the core calls for every Lua task. */
#ifndef HOST_RUN_H
#define HOST_RUN_H

#include "lsched.h"

lsched_fn run_job;

#endif

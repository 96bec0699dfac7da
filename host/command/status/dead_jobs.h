/* A durable queue's dead jobs, for the page. One thread's, without the lock of script_stats. */
#ifndef HOST_STATUS_DEAD_JOBS_H
#define HOST_STATUS_DEAD_JOBS_H

#include "core/lsched.h"

#include <jansson.h>

/* An object with the `jobs`; `where` the queue is, for a command; and any `problem` with reading
 * it. `name` is as the status has it. NULL if out of memory. JSON's null if the database has not
 * answered by `deadline`; the reading then goes on, and the same call gets its answer later. */
json_t *dead_jobs_report(const char *name, size_t limit, lsched_nanos deadline);

#endif

/* The log's line for a run that has ended. */
#ifndef HOST_JOB_RUN_LOG_H
#define HOST_JOB_RUN_LOG_H

#include "host/job/run_event.h"

/* The `ended` of the log's run listener. */
void run_log(struct run_listener *listener, const struct run_event *event);

#endif

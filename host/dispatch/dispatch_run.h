/* The core's two calls for every Lua task, and the dispatcher that a host is opened with. */
#ifndef HOST_DISPATCH_DISPATCH_RUN_H
#define HOST_DISPATCH_DISPATCH_RUN_H

#include "host/job/dispatcher.h"

/* Runs the job if this is its place, and otherwise sends it there. */
lsched_fn dispatch_run;
lsched_release_fn dispatch_release;

extern const struct dispatcher DISPATCHER;

#endif

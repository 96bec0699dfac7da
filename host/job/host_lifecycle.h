/* Opening a host, stopping it, and closing it with its script's state. */
#ifndef HOST_JOB_HOST_LIFECYCLE_H
#define HOST_JOB_HOST_LIFECYCLE_H

#include "host/job/host.h"

bool host_config_is_valid(const struct lsched_lua_config *config);

/* Makes the state the root of a new host. */
struct host *host_open(lua_State *L, const struct host_setup *setup,
                       const struct dispatcher *dispatcher);

/* Any thread: every scheduler refuses new tasks and starts no more runs. */
void host_stop(struct host *host, bool interrupt_runs);

/* Any thread, when the process is about to end: kills the programs that sched.exec has running. */
void host_kill_programs(struct host *host);

/* Any thread: logs each run that is still in progress on a worker. */
void host_report_stuck(struct host *host);

#endif

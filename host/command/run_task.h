/* `sched run`: loads a script with all its tasks frozen, and runs one of them once. */
#ifndef HOST_COMMAND_RUN_TASK_H
#define HOST_COMMAND_RUN_TASK_H

#include "host/job/host.h"

/* Once in a process, in place of script_call. Raises unless the task ran and succeeded. */
void run_task(lua_State *L, struct host *host, const char *name);

#endif

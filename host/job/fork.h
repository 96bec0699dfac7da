/* A process that was forked from the one that opened the host. It has none of the threads. */
#ifndef HOST_JOB_FORK_H
#define HOST_JOB_FORK_H

#include "host/job/host.h"

/* In the root, before a wait. Makes an inherited host this process's own. Raises if the host had a
 * thread at the time of the fork, which it always has if it owns the script's state. */
void fork_notice(lua_State *L, struct host *host);

#endif

/* `sched check`: runs a script up to its first wait, starting no job, and lists its tasks. */
#ifndef HOST_COMMAND_CHECK_H
#define HOST_COMMAND_CHECK_H

#include "host/command/load.h"

/* Returns one Lua value, true. Raises if the script does. */
int check_script(lua_State *L, struct host *host, const struct invocation *invocation);

#endif

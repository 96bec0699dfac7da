/* Fire times as the command shows them. */
#ifndef HOST_COMMAND_NEXT_H
#define HOST_COMMAND_NEXT_H

#include "host/command/arguments.h"

#include <lua.h>

/* `sched next`. Pushes whether it succeeded, and sets the invocation's `misused`. */
int next_print(lua_State *L, struct invocation *invocation);

#endif

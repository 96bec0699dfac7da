/* Fire times as the command shows them. */
#ifndef COMMAND_NEXT_H
#define COMMAND_NEXT_H

#include "command/usage.h"

#include <lua.h>

/* `sched next`. Pushes whether it succeeded, and sets the invocation's `misused`. */
int next_print(lua_State *L, struct invocation *invocation);

#endif

/* The functions that sched.command makes. */
#ifndef HOST_API_EXEC_COMMAND_H
#define HOST_API_EXEC_COMMAND_H

#include <lua.h>

/* If the value is one of them, pushes its command line and returns that stack index; or else 0. */
int exec_command_push_name(lua_State *L, int index);

#endif

/* Running the user's script in the command's own Lua state. */
#ifndef COMMAND_SCRIPT_H
#define COMMAND_SCRIPT_H

#include "command/usage.h"
#include "runtime/host.h"

/* Opens the libraries, and sets `sched`, `arg`, the search paths and the worker count. */
struct host *script_furnish(lua_State *L, const struct invocation *invocation);

/* Pushes one function that runs the -e code and then the script. Raises if either is unreadable. */
void script_load(lua_State *L, const struct invocation *invocation);

/* Pops and calls that function. False, having said why, if it raised. Being interrupted is no
 * error. */
bool script_call(lua_State *L, struct host *host);

/* Runs the tasks of every scheduler until none is left. False if a failure went uncollected. */
bool script_finish(lua_State *L, struct host *host);

#endif

/* The script that the command line names. */
#ifndef COMMAND_LOAD_H
#define COMMAND_LOAD_H

#include "command/usage.h"
#include "embed/script.h"

/* As script_furnish, and sets `arg`. */
struct host *load_host(lua_State *L, const struct invocation *invocation);

/* Runs the -e code and then the script. False, having said why, if either raises an error. Raises
 * if either cannot be read. */
bool load_and_call(lua_State *L, struct host *host, const struct invocation *invocation);

#endif

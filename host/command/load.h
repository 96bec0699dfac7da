/* The script that the command line names. */
#ifndef HOST_COMMAND_LOAD_H
#define HOST_COMMAND_LOAD_H

#include "host/command/arguments.h"
#include "host/embed/script.h"

/* Calls `body` in a new state, with `context` as a light userdata, and closes the state. Returns
 * the status that `body` returns, if any. If it raises, `failed` or else the log is told why. */
enum exit_status load_in_new_state(lua_CFunction body, void *context,
                                   void (*failed)(void *context, const char *why));

/* As script_set_up, and sets `arg`. `stores` may be NULL. */
struct host *load_host(lua_State *L, const struct invocation *invocation, struct stores *stores);

/* Runs the -e code and then the script, or the crontabs. Raises if any does, or cannot be read. */
void load_and_call(lua_State *L, struct host *host, const struct invocation *invocation);

/* False if the script is a stream, which a second load would find empty; or is for `sched run`. */
bool load_is_repeatable(const struct invocation *invocation);

#endif

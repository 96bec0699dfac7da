/* Making a state, attaching a Lua state to it, and ending it. */
#ifndef HOST_JOB_STATE_LIFECYCLE_H
#define HOST_JOB_STATE_LIFECYCLE_H

#include "host/job/state.h"

/* `scheduler` is NULL for the root. NULL if out of memory; free it after state_close. */
struct state *state_new(struct host *host, struct scheduler *scheduler, lsched_place place);

void state_attach(lua_State *L, struct state *state);
void state_detach(lua_State *L);

/* Replaces the standard library's unsafe functions. */
void state_override_stdlib(lua_State *L, struct state *state);

/* Once its Lua state has closed, or is closing. Another may then be attached. */
void state_close(struct state *state);

#endif

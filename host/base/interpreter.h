/* The Lua states that the host makes for itself. */
#ifndef HOST_BASE_INTERPRETER_H
#define HOST_BASE_INTERPRETER_H

#include "host/lsched_lua.h"

/* As luaL_newstate, with the configuration's allocator or else arena_reallocate. */
lua_State *interpreter_new(const struct lsched_lua_config *config);

#endif

/* The Lua states that the host makes for itself. */
#ifndef HOST_BASE_INTERPRETER_H
#define HOST_BASE_INTERPRETER_H

#include <lua.h>

/* As luaL_newstate, with arena_reallocate as its allocator. */
lua_State *interpreter_new(void);

#endif

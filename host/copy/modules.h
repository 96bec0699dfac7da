/* What code finds without naming a variable: modules, through `require`, and the methods of
 * strings. A copy has its own of both. */
#ifndef HOST_COPY_MODULES_H
#define HOST_COPY_MODULES_H

#include "host/base/memory.h"

/* Pushes package.loaded[module]; or nothing, and returns false. */
bool modules_push_loaded(lua_State *L, const char *module);

/* A copy's `require`. Its upvalue is a table of modules, and the state's own supplies any other. */
int modules_require(lua_State *L);

/* Pushes what the `require` at `index`, a copy's or the state's, would return without loading
 * anything; or nothing, and returns false. */
bool modules_push_required(lua_State *L, int index, const char *module);

/* Pushes package.path and package.cpath. */
void modules_push_search_paths(lua_State *L);

/* Sets package.path and package.cpath. */
void modules_set_search_paths(lua_State *L, const char *path, const char *cpath);

/* Pushes the metatable that strings have now, or nil. */
void modules_push_strings(lua_State *L);

/* Pushes the metatable that the state itself gave strings. */
void modules_push_own_strings(lua_State *L);

/* Pops a metatable and gives it to strings. Nil gives them the state's own again. */
void modules_set_strings(lua_State *L);

#endif

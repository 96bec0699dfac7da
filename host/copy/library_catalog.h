/* Proposes names for the contents of the loaded libraries, by walking them. It cannot tell a
 * library's own values from those that the script put there; library.c does that. */
#ifndef HOST_COPY_LIBRARY_CATALOG_H
#define HOST_COPY_LIBRARY_CATALOG_H

#include "host/base/memory.h"

#define PROPOSED '?'

/* The pseudo-module whose table is the metatable of strings. */
#define STRING_METATABLE "@string"

/* Pushes the weak table from values to names. A name starts with PROPOSED until it is checked. */
void catalog_push(lua_State *L);

/* Adds the modules loaded since the last call. */
void catalog_refresh(lua_State *L);

bool catalog_is_standard(const char *module);
bool catalog_is_installed(lua_State *L, const char *module);

/* Replaces the value on top with where one step of a name leads, or nil. Runs no Lua code. */
void catalog_step(lua_State *L, const char *step, size_t length);

static inline bool is_object(int type) {
    return type >= LUA_TTABLE;
}

#endif

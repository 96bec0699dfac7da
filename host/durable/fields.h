/* Each sets a field of the table on top of the stack. */
#ifndef HOST_DURABLE_FIELDS_H
#define HOST_DURABLE_FIELDS_H

#include "calendar/civil.h"

#include <lua.h>

static inline void set_integer(lua_State *L, const char *key, int64_t value) {
    lua_pushinteger(L, value);
    lua_setfield(L, -2, key);
}

/* NULL is nil. */
static inline void set_text(lua_State *L, const char *key, const char *value) {
    lua_pushstring(L, value);
    lua_setfield(L, -2, key);
}

static inline void set_seconds(lua_State *L, const char *key, int64_t micros) {
    lua_pushnumber(L, (lua_Number)micros / CIVIL_MICROS);
    lua_setfield(L, -2, key);
}

#endif

/* Each `set_` function sets a field of the table on top of the stack. */
#ifndef HOST_BASE_FIELDS_H
#define HOST_BASE_FIELDS_H

#include "core/base/nanos.h"
#include "core/calendar/civil.h"

#include <lua.h>
#include <math.h>

/* In seconds. */
static inline void push_duration(lua_State *L, lsched_nanos duration) {
    lua_pushnumber(L, duration == LSCHED_NEVER ? HUGE_VAL : nanos_to_seconds(duration));
}

static inline void push_time(lua_State *L, epoch_micros time) {
    epoch_seconds whole = floor_divide(time, CIVIL_MICROS);
    lua_pushnumber(L, (lua_Number)whole + (lua_Number)(time - whole * CIVIL_MICROS) / CIVIL_MICROS);
}

static inline void set_boolean(lua_State *L, const char *key, bool value) {
    lua_pushboolean(L, value);
    lua_setfield(L, -2, key);
}

static inline void set_integer(lua_State *L, const char *key, int64_t value) {
    lua_pushinteger(L, value);
    lua_setfield(L, -2, key);
}

/* NULL is nil. */
static inline void set_text(lua_State *L, const char *key, const char *value) {
    lua_pushstring(L, value);
    lua_setfield(L, -2, key);
}

static inline void set_bytes(lua_State *L, const char *key, const char *bytes, size_t length) {
    lua_pushlstring(L, bytes, length);
    lua_setfield(L, -2, key);
}

static inline void set_duration(lua_State *L, const char *key, lsched_nanos duration) {
    push_duration(L, duration);
    lua_setfield(L, -2, key);
}

static inline void set_time(lua_State *L, const char *key, epoch_micros time) {
    push_time(L, time);
    lua_setfield(L, -2, key);
}

#endif

#include "host/copy/required_modules.h"

static const char REQUIRES = 0; /* a code's dump -> the set of modules that it requires */

static void push_requires_key(lua_State *L, int closure) {
    struct slice dump = code_of(L, closure)->bytecode.dump;
    lua_pushinteger(L, (lua_Integer)hash_bytes(dump.bytes, dump.length));
}

bool requirements_add(lua_State *L, int closure, struct slice module) {
    closure = lua_absindex(L, closure);
    push_registry_table(L, &REQUIRES, NULL);
    push_requires_key(L, closure);
    lua_pushvalue(L, -1);
    if (lua_rawget(L, -3) == LUA_TNIL) {
        lua_newtable(L);
        lua_replace(L, -2);
        lua_pushvalue(L, -2);
        lua_pushvalue(L, -2);
        lua_rawset(L, -5);
    }
    const char *name = lua_pushlstring(L, module.bytes, module.length);
    bool is_new = lua_getfield(L, -2, name) == LUA_TNIL;
    lua_pushboolean(L, true);
    lua_setfield(L, -4, name);
    lua_pop(L, 5);
    return is_new;
}

bool requirements_push(lua_State *L, int closure) {
    closure = lua_absindex(L, closure);
    push_registry_table(L, &REQUIRES, NULL);
    lua_pushnil(L);
    if (!lua_next(L, -2)) return false;
    lua_pop(L, 2);
    push_requires_key(L, closure);
    return lua_rawget(L, -2) != LUA_TNIL;
}

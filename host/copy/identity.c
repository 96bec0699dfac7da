#include "host/copy/identity.h"

#include "host/copy/library.h"

static const char ENVIRONMENTS = 0;

void remember_environment(lua_State *L, int index) {
    index = lua_absindex(L, index);
    lua_pushboolean(L, true);
    set_weak_field(L, &ENVIRONMENTS, index);
}

bool is_own_global_table(lua_State *L, int index) {
    if (!lua_istable(L, index)) return false;
    index = lua_absindex(L, index);
    push_global(L, index, (struct slice){LUA_GNAME, sizeof LUA_GNAME - 1});
    bool same = lua_rawequal(L, index, -1);
    lua_pop(L, 1);
    return same;
}

/* A plain table used as _ENV, such as a sandbox, crosses whole like any other. */
bool is_environment(lua_State *L, int index, const struct code *code, uint32_t upvalue) {
    if (!code->flow.upvalues.items[upvalue].fields_only || !lua_istable(L, index)) return false;
    if (code->flow.upvalues.items[upvalue].through_g && !is_own_global_table(L, index))
        return false;
    index = lua_absindex(L, index);
    int top = lua_gettop(L);
    struct slice name = code_upvalue_name(code, upvalue);
    bool is_env = slice_is(name, "_ENV");

    lua_pushglobaltable(L);
    bool result = lua_rawequal(L, index, -1) || (is_env && lua_getmetatable(L, index));
    if (!result) {
        push_registry_table(L, &ENVIRONMENTS, "k");
        lua_pushvalue(L, index);
        result = lua_rawget(L, -2) != LUA_TNIL;
    }
    lua_settop(L, top);
    return result;
}

static int index_table(lua_State *L) {
    lua_gettable(L, 1);
    return 1;
}

enum global_source push_global(lua_State *L, int env, struct slice name) {
    env = lua_absindex(L, env);
    lua_pushlstring(L, name.bytes, name.length);
    if (lua_rawget(L, env) != LUA_TNIL || !lua_getmetatable(L, env)) return GLOBAL_OWN;
    lua_pop(L, 2);
    lua_pushcfunction(L, index_table);
    lua_pushvalue(L, env);
    lua_pushlstring(L, name.bytes, name.length);
    int status = lua_pcall(L, 2, 1, 0);
    if (status == LUA_ERRMEM) lua_error(L);
    if (status != LUA_OK) {
        lua_pop(L, 1);
        lua_pushnil(L);
    }
    /* It may have loaded a library on demand, as after require "pl". */
    if (lua_istable(L, -1)) library_refresh(L);
    return status == LUA_OK ? GLOBAL_INHERITED : GLOBAL_REFUSED;
}

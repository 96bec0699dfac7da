#include "host/copy/identity.h"

#include "host/copy/known_libraries.h"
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
    push_global(L, index, (struct slice){LUA_GNAME, sizeof LUA_GNAME - 1}, false);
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

/* Whether the metamethod on top is known to do no more than find or keep a global. */
static bool is_known_handler(lua_State *L) {
    lua_Debug function;
    if (!lua_isfunction(L, -1)) return false;
    lua_pushvalue(L, -1);
    lua_getinfo(L, ">S", &function);
    return is_known_environment((struct slice){function.source, function.srclen});
}

/* Whether looking the name up, from the table at `env` on, would run code that is not known. */
static bool is_computed(lua_State *L, int env, struct slice name) {
    int top = lua_gettop(L);
    bool ends = false;
    lua_pushvalue(L, env);
    for (int i = 0; !ends && i < MAX_ENV_CHAIN && lua_istable(L, -1); i++) {
        lua_pushlstring(L, name.bytes, name.length);
        ends = lua_rawget(L, -2) != LUA_TNIL || luaL_getmetafield(L, -2, "__index") == LUA_TNIL;
        lua_replace(L, top + 1);
        lua_settop(L, top + 1);
    }
    bool computed = !ends && !is_known_handler(L);
    lua_settop(L, top);
    return computed;
}

bool global_store_is_intercepted(lua_State *L, int env, struct slice name) {
    int top = lua_gettop(L);
    env = lua_absindex(L, env);
    lua_pushlstring(L, name.bytes, name.length);
    bool is = lua_rawget(L, env) == LUA_TNIL &&
              luaL_getmetafield(L, env, "__newindex") != LUA_TNIL && !is_known_handler(L);
    lua_settop(L, top);
    return is;
}

enum global_source push_global(lua_State *L, int env, struct slice name, bool trusting) {
    env = lua_absindex(L, env);
    lua_pushlstring(L, name.bytes, name.length);
    if (lua_rawget(L, env) != LUA_TNIL || !lua_getmetatable(L, env)) return GLOBAL_OWN;
    lua_pop(L, 1);
    if (!trusting && is_computed(L, env, name)) return GLOBAL_COMPUTED;
    lua_pop(L, 1);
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

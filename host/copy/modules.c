#include "host/copy/modules.h"

static const char OWN_STRINGS = 0; /* their metatable, once a copy's has replaced it */

/* Replaces the table on top with its field if that is true, and otherwise pops it. */
static bool replace_with_field(lua_State *L, const char *key) {
    bool found = lua_istable(L, -1);
    if (found) {
        lua_pushstring(L, key);
        lua_rawget(L, -2);
        lua_remove(L, -2);
        found = lua_toboolean(L, -1);
    }
    if (!found) lua_pop(L, 1);
    return found;
}

bool modules_push_loaded(lua_State *L, const char *module) {
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    return replace_with_field(L, module);
}

int modules_require(lua_State *L) {
    const char *module = luaL_checkstring(L, 1);
    lua_pushvalue(L, lua_upvalueindex(1));
    if (replace_with_field(L, module)) return 1;
    lua_settop(L, 1);
    lua_getglobal(L, "require");
    lua_pushvalue(L, 1);
    lua_call(L, 1, LUA_MULTRET);
    return lua_gettop(L) - 1;
}

bool modules_push_required(lua_State *L, int index, const char *module) {
    if (lua_tocfunction(L, index) != modules_require) return modules_push_loaded(L, module);
    lua_getupvalue(L, index, 1);
    return replace_with_field(L, module) || modules_push_loaded(L, module);
}

void modules_push_search_paths(lua_State *L) {
    if (!modules_push_loaded(L, "package") || !replace_with_field(L, "path")) lua_pushnil(L);
    if (!modules_push_loaded(L, "package") || !replace_with_field(L, "cpath")) lua_pushnil(L);
}

void modules_set_search_paths(lua_State *L, const char *path, const char *cpath) {
    if (!modules_push_loaded(L, "package")) return;
    lua_pushstring(L, path);
    lua_setfield(L, -2, "path");
    lua_pushstring(L, cpath);
    lua_setfield(L, -2, "cpath");
    lua_pop(L, 1);
}

void modules_push_strings(lua_State *L) {
    lua_pushliteral(L, "");
    if (!lua_getmetatable(L, -1)) lua_pushnil(L);
    lua_remove(L, -2);
}

void modules_push_own_strings(lua_State *L) {
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &OWN_STRINGS) != LUA_TNIL) return;
    lua_pop(L, 1);
    modules_push_strings(L);
}

void modules_set_strings(lua_State *L) {
    modules_push_own_strings(L);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &OWN_STRINGS);
    lua_pushliteral(L, "");
    lua_pushvalue(L, lua_isnil(L, -3) ? -2 : -3);
    lua_setmetatable(L, -2);
    lua_pop(L, 3);
}

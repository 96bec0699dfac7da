#include "host/api/plugin.h"

#include "host/copy/modules.h"

#include <lauxlib.h>

const void *plugin_load(lua_State *L, const struct plugin *plugin) {
    int top = lua_gettop(L);
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    modules_push_search_paths(L);
    const char *cpath = lua_isstring(L, -1) ? lua_tostring(L, -1) : "";
    char error[PLUGIN_ERROR_SIZE];
    const void *table = plugin_open(plugin, cpath, "package.cpath", error);
    lua_settop(L, top);
    if (!table) lua_pushstring(L, error);
    return table;
}

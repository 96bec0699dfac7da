#include "host/copy/store_log.h"

static const char LOG = 0, PROXY_METATABLE = 0;

static int record(lua_State *L) {
    if (lua_isnil(L, 2) || !lua_rawequal(L, 2, 2))
        return luaL_error(L, "table index is %s", lua_isnil(L, 2) ? "nil" : "NaN");
    push_registry_table(L, &LOG, NULL);
    lua_rawgeti(L, -1, 0);
    lua_Integer length = lua_tointeger(L, -1);
    for (int part = 1; part <= 3; part++) {
        lua_pushvalue(L, part);
        lua_rawseti(L, 4, length + part);
    }
    lua_pushinteger(L, length + 3);
    lua_rawseti(L, 4, 0);
    return 0;
}

void store_log_push_proxy(lua_State *L) {
    lua_newtable(L);
    push_registry_table(L, &PROXY_METATABLE, NULL);
    lua_pushcfunction(L, record);
    lua_setfield(L, -2, "__newindex");
    lua_setmetatable(L, -2);
}

bool store_log_take(lua_State *L) {
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &LOG) == LUA_TNIL) {
        lua_pop(L, 1);
        return false;
    }
    lua_pushnil(L);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &LOG);
    return true;
}

/* Pushes the table's history: key -> the order of the run that last stored there. */
static void push_history(lua_State *L, int history, int table) {
    lua_pushvalue(L, table);
    if (lua_rawget(L, history) != LUA_TNIL) return;
    lua_newtable(L);
    lua_replace(L, -2);
    lua_pushvalue(L, table);
    lua_pushvalue(L, -2);
    lua_rawset(L, history);
}

static bool comes_before(struct store_order a, const struct store_order *b) {
    return b && (a.due != b->due ? a.due < b->due : (int64_t)(a.id - b->id) < 0);
}

void store_log_replay(lua_State *L, int log, int history, struct store_order order) {
    lua_rawgeti(L, log, 0);
    lua_Integer length = lua_tointeger(L, -1);
    *(struct store_order *)lua_newuserdatauv(L, sizeof order, 0) = order;
    int stamp = lua_gettop(L), table = stamp + 1, key = stamp + 2, stamps = stamp + 4;
    for (lua_Integer at = 0; at < length; at += 3, lua_settop(L, stamp)) {
        for (int part = 1; part <= 3; part++) lua_rawgeti(L, log, at + part);
        push_history(L, history, table);
        lua_pushvalue(L, key);
        lua_rawget(L, stamps);
        if (comes_before(order, lua_touserdata(L, -1))) continue;
        lua_pushvalue(L, key);
        lua_pushvalue(L, stamp);
        lua_rawset(L, stamps);
        lua_settop(L, stamps - 1);
        lua_rawset(L, table);
    }
    lua_pop(L, 2);
}

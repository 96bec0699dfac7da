#include "host/copy/store_log.h"

static const char LOG = 0, PROXY_METATABLE = 0;

/* Pushes the table that `map` has for the value at `key`, which is made on first use. */
static void push_table_for(lua_State *L, int map, int key) {
    lua_pushvalue(L, key);
    if (lua_rawget(L, map) != LUA_TNIL) return;
    lua_newtable(L);
    lua_replace(L, -2);
    lua_pushvalue(L, key);
    lua_pushvalue(L, -2);
    lua_rawset(L, map);
}

static int record(lua_State *L) {
    if (lua_isnil(L, 2) || !lua_rawequal(L, 2, 2))
        return luaL_error(L, "table index is %s", lua_isnil(L, 2) ? "nil" : "NaN");
    push_registry_table(L, &LOG, NULL);
    lua_pushvalue(L, 1);
    if (lua_rawget(L, -2) != LUA_TNIL) { /* the items that this run has appended */
        lua_replace(L, 1);
        lua_settop(L, 3);
        lua_rawset(L, 1);
        return 0;
    }
    lua_rawgeti(L, 4, 0);
    lua_Integer length = lua_tointeger(L, -1);
    for (int part = 1; part <= 3; part++) {
        lua_pushvalue(L, part);
        lua_rawseti(L, 4, length + part);
    }
    lua_pushinteger(L, length + 3);
    lua_rawseti(L, 4, 0);
    return 0;
}

/* Only an append asks a proxy for its length, so the items of this run are all that count. */
static int count_appended(lua_State *L) {
    push_registry_table(L, &LOG, NULL);
    push_table_for(L, lua_gettop(L), 1);
    lua_pushinteger(L, (lua_Integer)lua_rawlen(L, -1));
    return 1;
}

void store_log_push_proxy(lua_State *L) {
    lua_newtable(L);
    push_registry_table(L, &PROXY_METATABLE, NULL);
    lua_pushcfunction(L, record);
    lua_setfield(L, -2, "__newindex");
    lua_pushcfunction(L, count_appended);
    lua_setfield(L, -2, "__len");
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

static bool comes_before(struct store_order a, const struct store_order *b) {
    return b && (a.due != b->due ? a.due < b->due : (int64_t)(a.id - b->id) < 0);
}

/* Moves the items from `first` to `last` up by `gap`, leaving their old places as they were. */
static void open_gap(lua_State *L, int list, lua_Integer first, lua_Integer last, lua_Integer gap) {
    for (lua_Integer at = last; at >= first; at--) {
        lua_rawgeti(L, list, at);
        lua_rawseti(L, list, at + gap);
    }
}

/* Not the length, since `list[#list + 1] = f()` leaves a hole if `f` appends and returns nil. */
static lua_Integer highest_index(lua_State *L, int items) {
    lua_Integer last = 0;
    for (lua_pushnil(L); lua_next(L, items); lua_pop(L, 1))
        if (lua_tointeger(L, -2) > last) last = lua_tointeger(L, -2);
    return last;
}

/* The list and the run's items are on top. They go before the items of later runs. A list's
 * history has its first length at 0, and then the order of the run behind each appended item. */
static void replay_appends(lua_State *L, int history, int stamp) {
    int items = lua_gettop(L), list = items - 1, stamps = items + 1;
    const struct store_order *order = lua_touserdata(L, stamp);
    push_table_for(L, history, list);
    if (lua_rawgeti(L, stamps, 0) == LUA_TNIL) lua_pushinteger(L, (lua_Integer)lua_rawlen(L, list));
    lua_Integer older = lua_tointeger(L, -1), count = highest_index(L, items);
    lua_rawseti(L, stamps, 0);
    lua_Integer appended = (lua_Integer)lua_rawlen(L, stamps), before = appended;
    for (; lua_rawgeti(L, stamps, before) && comes_before(*order, lua_touserdata(L, -1)); before--)
        lua_pop(L, 1);
    open_gap(L, list, older + before + 1, older + appended, count);
    open_gap(L, stamps, before + 1, appended, count);
    for (lua_Integer n = 1; n <= count; n++) {
        lua_rawgeti(L, items, n);
        lua_rawseti(L, list, older + before + n);
        lua_pushvalue(L, stamp);
        lua_rawseti(L, stamps, before + n);
    }
    lua_settop(L, items);
}

void store_log_replay(lua_State *L, int log, int history, struct store_order order) {
    lua_rawgeti(L, log, 0);
    lua_Integer length = lua_tointeger(L, -1);
    *(struct store_order *)lua_newuserdatauv(L, sizeof order, 0) = order;
    int stamp = lua_gettop(L), table = stamp + 1, key = stamp + 2, stamps = stamp + 4;
    for (lua_Integer at = 0; at < length; at += 3, lua_settop(L, stamp)) {
        for (int part = 1; part <= 3; part++) lua_rawgeti(L, log, at + part);
        push_table_for(L, history, table);
        lua_pushvalue(L, key);
        lua_rawget(L, stamps);
        if (comes_before(order, lua_touserdata(L, -1))) continue;
        lua_pushvalue(L, key);
        lua_pushvalue(L, stamp);
        lua_rawset(L, stamps);
        lua_settop(L, stamps - 1);
        lua_rawset(L, table);
    }
    for (lua_pushnil(L); lua_next(L, log); lua_pop(L, 1))
        if (lua_istable(L, -2)) replay_appends(L, history, stamp);
    lua_pop(L, 2);
}

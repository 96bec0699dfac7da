#include "host/analysis/plan_cache.h"

#include "host/bytecode/lua_internals.h"
#include "host/copy/library.h"

static const char PLANS = 0; /* prototype -> originals, which hold a closure of it; weak */

/* Of the libraries among the objects on top, and of io's choice of files. 0 if it cannot be had. */
static uint64_t fingerprint(lua_State *L, const struct snapshot *snapshot,
                            const struct shareable *scheduler) {
    library_push_default_files(L);
    uint64_t print = key_of_pointer(scheduler);
    for (int i = 0; i < 2; i++, lua_pop(L, 1))
        print = hash_pair(print, key_of_pointer(lua_topointer(L, -1)));
    for (uint32_t node = 1; print && node < snapshot->nodes.count; node++) {
        enum node_kind kind = snapshot_node(snapshot, node)->kind;
        if (kind == N_MODULE) return 0;
        if (kind != N_LIBRARY) continue;
        uint64_t table = lua_rawgeti(L, -1, node) == LUA_TTABLE ? table_fingerprint(L, -1) : 1;
        print = table ? hash_pair(print, table) : 0;
        lua_pop(L, 1);
    }
    return print;
}

void plan_cache_set(lua_State *L, int function, const struct shareable *scheduler) {
    if (lua_iscfunction(L, function)) return;
    struct copy *originals = lua_touserdata(L, -1);
    lua_getiuservalue(L, -1, COPY_OBJECTS);
    originals->fingerprint = fingerprint(L, originals->snapshot, scheduler);
    push_registry_table(L, &PLANS, "v");
    lua_pushvalue(L, -3);
    lua_rawsetp(L, -2, prototype_of(L, function));
    lua_pop(L, 2);
}

/* The originals' objects are on top. */
static bool captures_the_same(lua_State *L, int function, int originals) {
    const struct snapshot *snapshot = ((struct copy *)lua_touserdata(L, originals))->snapshot;
    lua_rawgeti(L, -1, CACHED_PLAN_ROOT);
    int first = lua_gettop(L);
    for (int n = 1; lua_getupvalue(L, function, n); n++, lua_settop(L, first))
        if (!lua_getupvalue(L, first, n) || !lua_rawequal(L, -1, -2)) return false;
    for (uint32_t node = 1; node < snapshot->nodes.count; node++) {
        enum node_kind kind = snapshot_node(snapshot, node)->kind;
        if ((kind == N_CELL || kind == N_GLOBAL) && copy_differs(L, originals, node)) return false;
    }
    return true;
}

struct snapshot *plan_cache_find(lua_State *L, int function, const struct shareable *scheduler) {
    if (lua_iscfunction(L, function)) return NULL;
    int top = lua_gettop(L), slot = top + 1;
    push_registry_table(L, &PLANS, "v");
    lua_rawgetp(L, slot, prototype_of(L, function));
    lua_replace(L, slot);
    const struct copy *originals = lua_touserdata(L, slot);
    bool holds = originals && originals->fingerprint &&
                 lua_getiuservalue(L, slot, COPY_OBJECTS) == LUA_TTABLE &&
                 originals->fingerprint == fingerprint(L, originals->snapshot, scheduler) &&
                 captures_the_same(L, function, slot);
    lua_settop(L, holds ? slot : top);
    return holds ? originals->snapshot : NULL;
}

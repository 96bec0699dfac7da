#include "host/analysis/plan_cache.h"

#include "host/bytecode/lua_internals.h"
#include "host/copy/library_settings.h"

/* The originals hold a closure of their prototype, so the address keeps its meaning. */
static const char PLANS = 0;  /* prototype -> originals; weak */
static const char IN_USE = 0; /* the set of originals that jobs may have; at 1, when to sweep */

/* The originals are the one user that is not a job. */
static lua_Integer sweep(lua_State *L, int in_use) {
    lua_Integer left = 0;
    for (lua_pushnil(L); lua_next(L, in_use);) {
        lua_pop(L, 1);
        struct copy *originals = lua_touserdata(L, -1);
        if (!originals) continue;
        if ((originals->in_use = originals->snapshot && originals->snapshot->users > 1)) {
            left++;
            continue;
        }
        lua_pushvalue(L, -1);
        lua_pushnil(L);
        lua_rawset(L, in_use);
    }
    return left;
}

/* The originals are on top. */
static void note_use(lua_State *L) {
    struct copy *originals = lua_touserdata(L, -1);
    if (originals->in_use) return;
    push_registry_table(L, &IN_USE, NULL);
    sweep_if_due(L, lua_gettop(L), sweep);
    lua_pushvalue(L, -2);
    lua_pushboolean(L, true);
    lua_rawset(L, -3);
    lua_pop(L, 1);
    originals->in_use = true;
}

void plan_cache_set(lua_State *L, int function, const struct shareable *scheduler) {
    ((struct copy *)lua_touserdata(L, -1))->scheduler = scheduler;
    copy_keep(L, -1, true);
    note_use(L);
    if (lua_iscfunction(L, function)) return;
    push_registry_table(L, &PLANS, "v");
    lua_pushvalue(L, -2);
    lua_rawsetp(L, -2, prototype_of(L, function));
    lua_pop(L, 1);
}

static bool is_stale(lua_State *L, int index) {
    struct copy *originals = lua_touserdata(L, index);
    const struct snapshot *snapshot = originals->snapshot;
    originals->stale |= library_changed_settings(L, originals->settings) != 0;
    for (uint32_t node = 1; !originals->stale && node < snapshot->nodes.count; node++) {
        enum node_kind kind = snapshot_node(snapshot, node)->kind;
        if (kind == N_CELL || kind == N_GLOBAL || kind == N_TABLE || kind == N_MODULE)
            originals->stale = copy_differs(L, index, node);
    }
    return originals->stale;
}

static bool captures_the_same(lua_State *L, int function, int originals) {
    lua_getiuservalue(L, originals, COPY_OBJECTS);
    lua_rawgeti(L, -1, CACHED_PLAN_ROOT);
    int sample = lua_gettop(L);
    for (int n = 1; lua_getupvalue(L, function, n); n++, lua_settop(L, sample))
        if (!lua_getupvalue(L, sample, n) || !lua_rawequal(L, -1, -2)) return false;
    return true;
}

struct snapshot *plan_cache_find(lua_State *L, int function, const struct shareable *scheduler) {
    int slot = lua_gettop(L) + 1;
    push_registry_table(L, &PLANS, "v");
    lua_rawgetp(L, slot, prototype_if_lua(L, function));
    lua_replace(L, slot);
    const struct copy *originals = lua_touserdata(L, slot);
    bool holds = originals && originals->snapshot && originals->scheduler == scheduler &&
                 captures_the_same(L, function, slot) && !is_stale(L, slot);
    lua_settop(L, holds ? slot : slot - 1);
    if (holds) note_use(L);
    return holds ? originals->snapshot : NULL;
}

void plan_cache_clear(lua_State *L) {
    push_registry_table(L, &IN_USE, NULL);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1))
        if (lua_isuserdata(L, -2)) ((struct copy *)lua_touserdata(L, -2))->stale = true;
    lua_pushnil(L);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &PLANS);
    lua_pop(L, 1);
}

bool plan_cache_is_in_use(lua_State *L) {
    bool any = lua_rawgetp(L, LUA_REGISTRYINDEX, &IN_USE) != LUA_TNIL && sweep(L, lua_gettop(L));
    lua_pop(L, 1);
    return any;
}

/* Checking can run the script's code, which may add plans, so they are listed first. */
void plan_cache_each_stale(lua_State *L, void (*visit)(lua_State *L, const struct snapshot *plan)) {
    int top = lua_gettop(L), in_use = top + 1;
    push_registry_table(L, &IN_USE, NULL);
    for (lua_pushnil(L); lua_next(L, in_use);) {
        luaL_checkstack(L, LUA_MINSTACK, NULL);
        lua_copy(L, -2, -1);
    }
    for (int index = lua_gettop(L); index > in_use; index--) {
        const struct copy *originals = lua_touserdata(L, index);
        if (originals && originals->snapshot && is_stale(L, index)) visit(L, originals->snapshot);
    }
    lua_settop(L, top);
}

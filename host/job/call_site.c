/* A site is known by two addresses, which mean it only while their functions live. So the sites'
 * closures are kept in a table that is itself held weakly. When the collector takes that table, all
 * the sites are forgotten. */
#include "host/job/call_site.h"

#include "core/base/hash.h"
#include "host/bytecode/lua_internals.h"
#include "host/job/job_name.h"

void call_sites_open(lua_State *L, struct call_sites *sites) {
    push_registry_table(L, sites, "v");
    sites->anchors = luaL_ref(L, LUA_REGISTRYINDEX);
}

void call_sites_clear(struct call_sites *sites) {
    for (int i = 0; i < CALL_SITES; i++) text_release(sites->sites[i].name);
    *sites = (struct call_sites){.anchors = sites->anchors};
}

/* The call may have come through pcall or sched.all. NULL if it is not from Lua. */
static const void *find_caller(lua_State *L, lua_Debug *caller) {
    enum { MAX_LEVEL = 4 };
    for (int level = 1; level <= MAX_LEVEL && lua_getstack(L, level, caller); level++)
        if (frame_instruction(caller)) return frame_instruction(caller);
    return NULL;
}

/* Pushes the weak table, and the table of closures or nil. */
static bool push_anchors(lua_State *L, const struct call_sites *sites) {
    lua_rawgeti(L, LUA_REGISTRYINDEX, sites->anchors);
    return lua_rawgeti(L, -1, 1) != LUA_TNIL;
}

static void fill(lua_State *L, struct call_sites *sites, struct call_site *site, int function,
                 lua_Debug *caller) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    bool is_awaited = result_gets_method(L, "get") || result_gets_method(L, "wait");
    int top = lua_gettop(L), closures = top + 2, at = 2 * (int)(site - sites->sites);
    if (!push_anchors(L, sites)) {
        lua_newtable(L);
        call_sites_clear(sites); /* only now, as a finaliser may have added some */
        lua_copy(L, -1, closures);
        lua_rawseti(L, top + 1, 1);
    }
    text_release(site->name);
    *site = (struct call_site){0};
    lua_pushvalue(L, function);
    lua_rawseti(L, closures, at + 1);
    if (caller) lua_getinfo(L, "f", caller);
    if (caller) lua_rawseti(L, closures, at + 2);

    lua_Debug defined;
    lua_pushvalue(L, function);
    bool is_lua = prototype_if_lua(L, -1);
    if (is_lua) lua_getinfo(L, ">Su", &defined);
    site->name = job_name_default(L, is_lua ? &defined : NULL, caller);
    site->is_awaited = is_awaited;
    site->takes_task = !is_lua || defined.nparams > 0 || defined.isvararg;
    lua_settop(L, top);
}

struct call_site *call_site_find(lua_State *L, struct call_sites *sites, int function) {
    lua_Debug caller;
    const void *instruction = find_caller(L, &caller), *prototype = prototype_if_lua(L, function);
    uint64_t hash = hash_pair((uintptr_t)instruction, (uintptr_t)prototype);
    struct call_site *site = &sites->sites[(hash >> 32) % CALL_SITES];
    bool are_valid = push_anchors(L, sites);
    lua_pop(L, 2);
    if (are_valid && site->name && site->instruction == instruction && site->prototype == prototype)
        return site;
    fill(L, sites, site, function, instruction ? &caller : NULL);
    site->instruction = instruction;
    site->prototype = prototype;
    return site;
}

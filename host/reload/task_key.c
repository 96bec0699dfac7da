#include "host/reload/task_key.h"

#include "host/bytecode/code.h"
#include "host/bytecode/lua_internals.h"

/* Leaves out the line numbers. */
static uint64_t hash_code(const struct bytecode *bytecode) {
    uint64_t hash = 0;
    for (uint32_t i = 0; i < bytecode->prototypes.count; i++) {
        const struct prototype *each = &bytecode->prototypes.items[i];
        hash = hash_pair(hash, hash_bytes(each->code, each->size));
    }
    for (uint32_t i = 0; i < bytecode->upvalues.count; i++) {
        struct slice name = bytecode->upvalues.items[i].name;
        hash = hash_pair(hash, hash_bytes(name.bytes, name.length));
    }
    return hash;
}

static size_t slot_of(const void *prototype) {
    return (uintptr_t)prototype % IDENTITY_CACHE_SIZE;
}

/* Takes the cache and something callable, and returns the identity. */
static int identify_code(lua_State *L) {
    struct identity_cache *cache = lua_touserdata(L, 1);
    if (!lua_isfunction(L, 2) && luaL_getmetafield(L, 2, "__call") != LUA_TNIL) lua_replace(L, 2);
    bool has_code = prototype_if_lua(L, 2);
    uint64_t hash = has_code ? hash_code(&code_of(L, 2)->bytecode)
                             : hash_pair((uintptr_t)lua_tocfunction(L, 2), 0);
    uint64_t identity = hash & ~UINT64_C(1);
    if (cache && has_code) {
        const void *prototype = prototype_of(L, 2);
        size_t slot = slot_of(prototype);
        push_registry_table(L, cache, "k");
        lua_pushvalue(L, 2);
        lua_rawseti(L, -2, (lua_Integer)slot);
        cache->prototypes[slot] = prototype;
        cache->identities[slot] = identity;
    }
    lua_pushinteger(L, (lua_Integer)identity);
    return 1;
}

uint64_t task_code_identity(lua_State *L, struct identity_cache *cache, int function) {
    if (cache && prototype_if_lua(L, function)) {
        const void *prototype = prototype_of(L, function);
        size_t slot = slot_of(prototype);
        if (cache->prototypes[slot] == prototype) return cache->identities[slot];
    }
    lua_pushcfunction(L, identify_code);
    lua_pushlightuserdata(L, cache);
    lua_pushvalue(L, function);
    uint64_t identity = lua_pcall(L, 2, 1, 0) == LUA_OK ? (uint64_t)lua_tointeger(L, -1) : 0;
    lua_pop(L, 1);
    return identity;
}

uint64_t task_identity(lua_State *L, struct identity_cache *cache, const struct job *job,
                       struct schedule_args args) {
    return args.named ? hash_bytes(job->name->bytes, job->name->length) | 1
                      : task_code_identity(L, cache, args.function);
}

void identity_cache_close(lua_State *L, struct identity_cache *cache) {
    lua_pushnil(L);
    lua_rawsetp(L, LUA_REGISTRYINDEX, cache);
}

static uint32_t with_traits(uint64_t hash, uint32_t traits) {
    return (uint32_t)(hash >> 32 << TRAIT_BITS) | traits;
}

/* A periodic task's initial delay is no part of it: that is often computed, and is long past. */
uint32_t task_schedule_key(const struct job *job, lsched_nanos delay) {
    struct trigger_description trigger = trigger_describe(job->extra->trigger);
    bool once = job->kind == LSCHED_ONCE;
    if (once && !trigger.calendar)
        return with_traits(delay > 0 ? hash_pair((uint64_t)delay, 0) : 0, SCHEDULE_AT_ONCE);
    uint64_t hash = trigger.calendar ? trigger.schedule_hash
                                     : hash_pair((uint64_t)job->extra->period, job->kind);
    uint32_t traits = once                ? TRAIT_FINITE | TRAIT_ONCE
                      : job->extra->times ? TRAIT_FINITE
                      : trigger.calendar  ? TRAIT_CRON
                                          : 0;
    return with_traits(hash_pair(hash, job->extra->times), traits);
}

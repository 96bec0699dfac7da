/* What makes two things in one Lua state the same thing, as a map key; and how code finds its
 * globals. The copier and the analysis must agree on both. */
#ifndef HOST_COPY_IDENTITY_H
#define HOST_COPY_IDENTITY_H

#include "host/bytecode/code.h"

static inline uint64_t identity_of_object(lua_State *L, int index) {
    return key_of_pointer(lua_topointer(L, index));
}

/* `upvalue` counts from 1. */
static inline uint64_t identity_of_cell(lua_State *L, int closure, int upvalue) {
    return key_of_pointer(lua_upvalueid(L, closure, upvalue));
}

/* A table in its role as _ENV, which is apart from the same table as a value. */
static inline uint64_t identity_of_env(lua_State *L, int index) {
    return hash_pair(identity_of_object(L, index), 0);
}

/* All globals of one name are judged together, because environments inherit from each other. */
static inline uint64_t identity_of_name(struct slice name) {
    return hash_bytes(name.bytes, name.length);
}

static inline uint64_t identity_of_global(uint64_t env, struct slice name) {
    return hash_pair(env, identity_of_name(name));
}

/* Whether the value at `index`, which is that upvalue (from 0) of the code, serves as its table of
 * globals and can cross one name at a time. */
bool is_environment(lua_State *L, int index, const struct code *code, uint32_t upvalue);

/* Whether the value at `index` is a table whose global _G is itself. */
bool is_own_global_table(lua_State *L, int index);

/* Marks the table at `index` as a copy of an environment. */
void remember_environment(lua_State *L, int index);

enum global_source {
    GLOBAL_OWN,
    GLOBAL_INHERITED, /* the table's metatable had a say */
    GLOBAL_REFUSED,   /* the metatable raised an error */
    GLOBAL_COMPUTED,  /* an __index function would decide, and was not called */
};

/* How many tables are followed through __index, from a table of globals on. */
enum { MAX_ENV_CHAIN = 8 };

/* Pushes a global as the code would read it, or nil if it is refused or computed. An __index
 * function may have effects, or give a new answer each time. So unless `trusting`, only those of
 * known libraries are called. */
enum global_source push_global(lua_State *L, int env, struct slice name, bool trusting);

/* Whether assigning that global would go to a __newindex that is not a known library's. */
bool global_store_is_intercepted(lua_State *L, int env, struct slice name);

#endif

/* A Lua function's code, dumped and analysed once. Immutable and counted, so any thread may hold
 * it and make closures of it. */
#ifndef HOST_BYTECODE_CODE_H
#define HOST_BYTECODE_CODE_H

#include "host/base/map.h"
#include "host/bytecode/flow.h"

#include <stdatomic.h>

struct code {
    _Atomic uint32_t references;
    bool reads_first; /* the function may read its first argument */
    struct bytecode bytecode;
    struct flow flow;
    char dump[];
};

/* The code of the Lua closure at `index`, valid while that closure is alive. */
struct code *code_of(lua_State *L, int index);

/* Speeds code_of up for a caller that keeps alive every closure it asks about. */
struct code_cache {
    struct map by_prototype;
    VECTOR(struct code *) codes;
};

/* The code's place in `cache->codes`. */
uint32_t code_cache_find(lua_State *L, struct code_cache *cache, int index);
void code_cache_free(struct code_cache *cache);

void code_retain(struct code *code);
void code_release(struct code *code);

/* Pushes a function that returns a new closure of the code, whose upvalues are all nil. */
void code_push_factory(lua_State *L, struct code *code);

/* `upvalue` counts from 0. No bytes if the code was stripped. */
static inline struct slice code_upvalue_name(const struct code *code, uint32_t upvalue) {
    return code->bytecode.upvalues.items[upvalue].name;
}

#endif

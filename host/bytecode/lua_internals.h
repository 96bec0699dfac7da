/* The only looks behind Lua's API. It cannot tell whether two closures share a prototype without
 * dumping both, whether one was written inside the other, or whether a call's results are used. It
 * is slow to tell where a call is, and whether a table has changed. */
#ifndef HOST_BYTECODE_LUA_INTERNALS_H
#define HOST_BYTECODE_LUA_INTERNALS_H

#include <lua.h>
#include <stdbool.h>
#include <stdint.h>

/* Equal for Lua closures of one prototype. It may be reused once they are all collected. */
const void *prototype_of(lua_State *L, int index);

/* prototype_of, for any value: NULL unless it is a Lua closure. */
const void *prototype_if_lua(lua_State *L, int index);

/* Where a frame from lua_getstack is in its code. NULL if it is a C function's. */
const void *frame_instruction(const lua_Debug *frame);

/* True if the running C function was called as a statement, even through tail calls. */
bool results_are_dropped(lua_State *L);

/* True if the running C function's caller goes straight on to call that method of its result. */
bool result_gets_method(lua_State *L, const char *name);

enum { PROTOTYPE_MAX_DEPTH = 16 };

/* At each level, which of the nested functions to enter. */
struct prototype_path {
    int length;
    uint32_t steps[PROTOTYPE_MAX_DEPTH];
};

/* False unless `inner` is nested in `outer`. */
bool prototype_locate(const void *outer, const void *inner, struct prototype_path *path);

/* A hash that changes when the values of the table at `index` do, and sometimes for other reasons.
 * It knows objects by their addresses, so keep them alive. 0 if the table has a list part. */
uint64_t table_fingerprint(lua_State *L, int index);

/* How many entries the table at `index` has room for. */
int64_t table_capacity(lua_State *L, int index);

/* Starts fetching an item of the table that lua_topointer gave, if it is in the list part. */
void list_prefetch(const void *table, uint32_t item);

/* Whether a hook that was called for this frame has not returned. */
bool frame_is_in_hook(const lua_Debug *frame);

/* For a hook that is about to raise. Lua would keep hooks off in the message handler, and for good
 * in a coroutine that the error ends. */
void allow_hooks_after_error(lua_State *L);

/* Raises unless this Lua lays its objects out as we expect. */
void internals_check(lua_State *L);

#endif

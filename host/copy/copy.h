/* A snapshot as it exists in one Lua state: which object stands for which node. In the state that
 * packed it, those are the originals; elsewhere they are built on demand, each once.
 *
 * A copy is a userdata. Functions take its stack index, and raise on failure. */
#ifndef HOST_COPY_COPY_H
#define HOST_COPY_COPY_H

#include "host/copy/snapshot.h"

enum copy_user_value {
    COPY_OBJECTS = 1, /* node -> object; for an N_CELL, a closure that has that upvalue */
    COPY_MODULES,     /* name -> module, for its `require` */
    COPY_STRINGS,     /* the metatable that strings have during its runs, if not the usual one */
    COPY_STORES,      /* with the originals: the history for store_log_replay */
    COPY_USER_VALUES = COPY_STORES,
};

struct copy {
    struct snapshot *snapshot; /* a weak reference, and a use too if `owns` */
    bool owns, original, constant, has_strings;
    uint8_t *upvalues;  /* for each built N_CELL, its number in the closure that stands for it */
    index_vector built; /* in order; those from `filled` on are still empty */
    uint32_t filled, indexed;
    /* Only for a cached plan. */
    const struct shareable *scheduler;
    unsigned settings; /* the `enum setting`s that it counts on */
    bool stale, in_use;
    struct map nodes; /* identity -> node, for built[0..indexed) */
};

/* Pushes an empty copy. */
struct copy *copy_new(lua_State *L, struct snapshot *snapshot);

/* Pushes a user value of the copy, which is a table made on first use. */
void copy_push_table(lua_State *L, int index, enum copy_user_value which);

/* Lets copy_find find the copy at `index`. Unless `weakly`, it then lives while its snapshot is in
 * use, and until a later copy_keep or copy_drop. */
void copy_keep(lua_State *L, int index, bool weakly);

/* Pushes this state's kept originals of a snapshot, or its kept copy; or nothing. A worker that
 * runs a job that it packed itself has both. Cannot raise. */
struct copy *copy_find(lua_State *L, const struct snapshot *snapshot, bool original);

/* Pushes the kept copy, making an empty one if there is none. */
struct copy *copy_open(lua_State *L, struct snapshot *snapshot);

/* Lets what is kept of a snapshot that is no longer in use be collected. Cannot raise. */
void copy_drop(lua_State *L, const struct snapshot *snapshot, bool original);

/* Whether any kept copy's snapshot still has users. */
bool copy_any_in_use(lua_State *L);

/* The node that an identity stands for, or 0. */
uint32_t copy_node_of(lua_State *L, int index, uint64_t identity);

/* The number of an N_CELL in the closure that stands for it. */
static inline int copy_upvalue(const struct copy *copy, uint32_t cell) {
    return copy->upvalues ? copy->upvalues[cell] : snapshot_node(copy->snapshot, cell)->upvalue;
}

/* Whether a table, upvalue, global or module here no longer holds what the snapshot says. */
bool copy_differs(lua_State *L, int index, uint32_t node);

/* Gives strings the methods that they have in the copy, or their usual ones again. */
void copy_swap_strings(lua_State *L, int index, bool applying);

#endif

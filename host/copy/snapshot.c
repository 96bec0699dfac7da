#include "host/copy/snapshot.h"

#include <stdlib.h>
#include <string.h>

struct snapshot *snapshot_new(lua_State *L) {
    struct snapshot *snapshot = allocate(L, sizeof *snapshot);
    atomic_init(&snapshot->users, 1);
    atomic_init(&snapshot->weak_references, 1); /* for all the users together */
    return snapshot;
}

struct snapshot *snapshot_retain(struct snapshot *snapshot) {
    if (snapshot) snapshot->users++;
    return snapshot;
}

bool snapshot_try_retain(struct snapshot *snapshot) {
    uint32_t users = snapshot->users;
    while (users > 0 && !atomic_compare_exchange_weak(&snapshot->users, &users, users + 1))
        continue;
    return users > 0;
}

struct snapshot *snapshot_retain_weak(struct snapshot *snapshot) {
    if (snapshot) snapshot->weak_references++;
    return snapshot;
}

void snapshot_release_weak(struct snapshot *snapshot) {
    if (snapshot && --snapshot->weak_references == 0) free(snapshot);
}

static _Atomic size_t counted_bytes;

size_t snapshot_count(struct snapshot *snapshot) {
    snapshot->counted = snapshot_size(snapshot);
    return atomic_fetch_add(&counted_bytes, snapshot->counted) + snapshot->counted;
}

static void free_contents(struct snapshot *snapshot) {
    if (snapshot->counted) counted_bytes -= snapshot->counted;
    for (uint32_t i = 1; i < snapshot->nodes.count; i++) {
        const struct node *node = snapshot_node(snapshot, i);
        if (node->kind == N_CONSTANT) snapshot_release(node->constants);
        if (node->kind == N_SHAREABLE && node->shareable != snapshot->owner)
            shareable_release(node->shareable);
    }
    for (uint32_t i = 0; i < snapshot->codes.count; i++) code_release(snapshot->codes.items[i]);
    free(snapshot->nodes.items);
    free(snapshot->values.items);
    free(snapshot->roots.items);
    free(snapshot->bytes.items);
    free(snapshot->details.items);
    free(snapshot->codes.items);
    snapshot_release_weak(snapshot->source);
    snapshot_release_weak(snapshot);
}

/* A result can hold a task, whose result holds the next, so recursion could overflow the stack. */
void snapshot_release(struct snapshot *snapshot) {
    static _Thread_local struct snapshot *unused;
    static _Thread_local bool freeing;
    if (!snapshot || --snapshot->users > 0) return;
    snapshot->next_unused = unused;
    unused = snapshot;
    if (freeing) return;
    for (freeing = true; (snapshot = unused); free_contents(snapshot))
        unused = snapshot->next_unused;
    freeing = false;
}

struct value snapshot_scalar(lua_State *L, struct snapshot *snapshot, int index) {
    switch (lua_type(L, index)) {
    case LUA_TNUMBER:
        if (lua_isinteger(L, index))
            return (struct value){.tag = V_INTEGER, .integer = lua_tointeger(L, index)};
        return (struct value){.tag = V_FLOAT, .number = lua_tonumber(L, index)};
    case LUA_TSTRING: {
        size_t length, offset = snapshot->bytes.count;
        const char *bytes = lua_tolstring(L, index, &length);
        vector_reserve(L, snapshot->bytes, length + 1);
        memcpy(snapshot->bytes.items + offset, bytes, length + 1);
        snapshot->bytes.count += (uint32_t)length + 1;
        return (struct value){.tag = V_STRING, .length = (uint32_t)length, .offset = offset};
    }
    case LUA_TBOOLEAN: return (struct value){.tag = V_BOOLEAN, .integer = lua_toboolean(L, index)};
    case LUA_TLIGHTUSERDATA:
        return (struct value){.tag = V_POINTER, .pointer = lua_touserdata(L, index)};
    default: return (struct value){.tag = V_NIL};
    }
}

void snapshot_push_scalar(lua_State *L, const struct snapshot *snapshot, struct value value) {
    switch (value.tag) {
    case V_BOOLEAN: lua_pushboolean(L, (int)value.integer); break;
    case V_INTEGER: lua_pushinteger(L, value.integer); break;
    case V_FLOAT: lua_pushnumber(L, value.number); break;
    case V_POINTER: lua_pushlightuserdata(L, value.pointer); break;
    case V_STRING: lua_pushlstring(L, snapshot_string(snapshot, value), value.length); break;
    default: lua_pushnil(L);
    }
}

uint32_t snapshot_add_links(lua_State *L, struct snapshot *snapshot, const uint32_t *nodes,
                            uint32_t count) {
    struct node links = {.kind = N_NEEDS, .first = snapshot->values.count, .count = count};
    for (uint32_t i = 0; i < count; i++) vector_push(L, snapshot->values, node_value(nodes[i]));
    return vector_push(L, snapshot->nodes, links);
}

struct walk {
    struct map seen;
    index_vector pending;
};

static int free_walk(lua_State *L) {
    struct walk *walk = lua_touserdata(L, 1);
    map_free(&walk->seen);
    free(walk->pending.items);
    walk->pending.items = NULL;
    return 0;
}

static const struct box_type WALK_BOX = {free_walk, 0};

static void reach(lua_State *L, struct walk *walk, const struct snapshot *snapshot, uint32_t node,
                  unsigned through) {
    if (snapshot_node(snapshot, node)->marks & through && map_add(L, &walk->seen, node))
        vector_push(L, walk->pending, node);
}

void snapshot_walk(lua_State *L, const struct snapshot *snapshot, const uint32_t *roots,
                   uint32_t count, unsigned through, snapshot_visit_fn *visit, void *context) {
    struct walk *walk = box_scoped(L, sizeof *walk, &WALK_BOX);
    for (uint32_t i = 0; i < count; i++) reach(L, walk, snapshot, roots[i], through);
    for (uint32_t next = 0; next < walk->pending.count; next++) {
        uint32_t node = walk->pending.items[next];
        visit(L, node, context);
        FOR_EACH_CHILD(child, snapshot, node) reach(L, walk, snapshot, child, through);
    }
    lua_closeslot(L, -1); /* in Lua 5.4.4, lua_pop goes astray if closing moves the stack */
    lua_pop(L, 1);
}

#include "host/copy/snapshot.h"

#include <stdlib.h>
#include <string.h>

struct parcel *parcel_new(lua_State *L) {
    struct parcel *parcel = allocate(L, sizeof *parcel);
    atomic_init(&parcel->users, 1);
    atomic_init(&parcel->observers, 1); /* for all the users together */
    return parcel;
}

struct parcel *parcel_retain(struct parcel *parcel) {
    if (parcel) parcel->users++;
    return parcel;
}

bool parcel_try_retain(struct parcel *parcel) {
    uint32_t users = parcel->users;
    while (users > 0 && !atomic_compare_exchange_weak(&parcel->users, &users, users + 1)) continue;
    return users > 0;
}

struct parcel *parcel_observe(struct parcel *parcel) {
    if (parcel) parcel->observers++;
    return parcel;
}

void parcel_unobserve(struct parcel *parcel) {
    if (parcel && --parcel->observers == 0) free(parcel);
}

static _Atomic size_t counted_bytes;

size_t parcel_count(struct parcel *parcel) {
    return counted_bytes += parcel->counted = parcel_size(parcel);
}

static void free_contents(struct parcel *parcel) {
    if (parcel->counted) counted_bytes -= parcel->counted;
    for (uint32_t i = 1; i < parcel->nodes.count; i++) {
        const struct node *node = parcel_node(parcel, i);
        if (node->kind == N_CONSTANT) parcel_release(node->constants);
        if (node->kind == N_SHAREABLE && node->shareable != parcel->owner)
            shareable_release(node->shareable);
    }
    for (uint32_t i = 0; i < parcel->codes.count; i++) code_release(parcel->codes.items[i]);
    free(parcel->nodes.items);
    free(parcel->values.items);
    free(parcel->roots.items);
    free(parcel->bytes.items);
    free(parcel->codes.items);
    parcel_unobserve(parcel->source);
    parcel_unobserve(parcel);
}

/* A result can hold a task, whose result holds the next, so recursion could overflow the stack. */
void parcel_release(struct parcel *parcel) {
    static _Thread_local struct parcel *unused;
    static _Thread_local bool freeing;
    if (!parcel || --parcel->users > 0) return;
    parcel->next_unused = unused;
    unused = parcel;
    if (freeing) return;
    for (freeing = true; (parcel = unused); free_contents(parcel)) unused = parcel->next_unused;
    freeing = false;
}

struct value parcel_scalar(lua_State *L, struct parcel *parcel, int index) {
    switch (lua_type(L, index)) {
    case LUA_TNUMBER:
        if (lua_isinteger(L, index))
            return (struct value){.tag = V_INTEGER, .integer = lua_tointeger(L, index)};
        return (struct value){.tag = V_FLOAT, .number = lua_tonumber(L, index)};
    case LUA_TSTRING: {
        size_t length, offset = parcel->bytes.count;
        const char *bytes = lua_tolstring(L, index, &length);
        vector_reserve(L, parcel->bytes, length + 1);
        memcpy(parcel->bytes.items + offset, bytes, length + 1);
        parcel->bytes.count += (uint32_t)length + 1;
        return (struct value){.tag = V_STRING, .length = (uint32_t)length, .offset = offset};
    }
    case LUA_TBOOLEAN: return (struct value){.tag = V_BOOLEAN, .integer = lua_toboolean(L, index)};
    case LUA_TLIGHTUSERDATA:
        return (struct value){.tag = V_POINTER, .pointer = lua_touserdata(L, index)};
    default: return (struct value){.tag = V_NIL};
    }
}

void parcel_push_scalar(lua_State *L, const struct parcel *parcel, struct value value) {
    switch (value.tag) {
    case V_BOOLEAN: lua_pushboolean(L, (int)value.integer); break;
    case V_INTEGER: lua_pushinteger(L, value.integer); break;
    case V_FLOAT: lua_pushnumber(L, value.number); break;
    case V_POINTER: lua_pushlightuserdata(L, value.pointer); break;
    case V_STRING: lua_pushlstring(L, parcel_string(parcel, value), value.length); break;
    default: lua_pushnil(L);
    }
}

uint32_t parcel_add_links(lua_State *L, struct parcel *parcel, const uint32_t *nodes,
                          uint32_t count) {
    struct node links = {.kind = N_NEEDS, .first = parcel->values.count, .count = count};
    for (uint32_t i = 0; i < count; i++) vector_push(L, parcel->values, node_value(nodes[i]));
    return vector_push(L, parcel->nodes, links);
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

static void reach(lua_State *L, struct walk *walk, const struct parcel *parcel, uint32_t node,
                  unsigned through) {
    if (parcel_node(parcel, node)->marks & through && map_add(L, &walk->seen, node))
        vector_push(L, walk->pending, node);
}

void parcel_walk(lua_State *L, const struct parcel *parcel, const uint32_t *roots, uint32_t count,
                 unsigned through, parcel_visit_fn *visit, void *context) {
    struct walk *walk = box_scoped(L, sizeof *walk, &WALK_BOX);
    for (uint32_t i = 0; i < count; i++) reach(L, walk, parcel, roots[i], through);
    for (uint32_t next = 0; next < walk->pending.count; next++) {
        uint32_t node = walk->pending.items[next];
        visit(L, node, context);
        FOR_EACH_CHILD(child, parcel, node) reach(L, walk, parcel, child, through);
    }
    lua_closeslot(L, -1); /* in Lua 5.4.4, lua_pop goes astray if closing moves the stack */
    lua_pop(L, 1);
}

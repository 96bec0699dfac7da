/* An object gets its node when it is first met, and the node is filled in its turn. So each
 * node's values lie together, and the nodes are the work list. */
#include "host/copy/packer.h"

#include "host/copy/constant.h"
#include "host/copy/identity.h"
#include "host/copy/library.h"
#include "host/copy/modules.h"

enum { LONG_STRING = 128 };

static int free_packer(lua_State *L) {
    struct packer *packer = lua_touserdata(L, 1);
    code_cache_free(&packer->codes);
    return 0;
}

static const struct box_type PACKER_BOX = {free_packer, 0};

/* ---- Nodes ---- */

void packer_obstruct(struct packer *packer, uint32_t node, enum obstacle obstacle) {
    node_at(packer, node)->marks |= MARK_IMMOVABLE;
    node_at(packer, node)->obstacle = (uint8_t)obstacle;
    if (!packer->first_immovable) packer->first_immovable = node;
}

uint32_t packer_add_node(struct packer *packer, enum node_kind kind, uint64_t identity, int index) {
    lua_State *L = packer->L;
    allowance_spend(L, packer->allowance, STEPS_PER_OBJECT);
    struct node node = {.kind = (uint8_t)kind, .parent = packer->current, .identity = identity};
    if (node.parent)
        node.via = packer->snapshot->values.count - node_at(packer, node.parent)->first;
    if (packer->source) node.origin = copy_node_of(L, packer->source, identity);
    uint32_t added = vector_push(L, packer->snapshot->nodes, node);
    *map_slot(L, packer->nodes, identity) = added;
    lua_pushvalue(L, index);
    lua_rawseti(L, packer->objects, added);
    return added;
}

bool packer_would_pass_limit(const struct packer *packer, size_t more) {
    return snapshot_size(packer->snapshot) + more > packer->budget_end;
}

/* ---- Meeting a value ---- */

static uint32_t add_closure(struct packer *packer, int index, uint64_t identity) {
    uint32_t cached = code_cache_find(packer->L, &packer->codes, index);
    struct code *code = packer->codes.codes.items[cached];
    if (cached == packer->snapshot->codes.count) {
        vector_push(packer->L, packer->snapshot->codes, code);
        code_retain(code);
    }
    uint32_t node = packer_add_node(packer, N_CLOSURE, identity, index);
    node_at(packer, node)->code = code;
    if (code->flow.upvalues.count >= MAX_UPVALUES)
        packer_obstruct(packer, node, OBSTACLE_TOO_LARGE);
    return node;
}

static uint32_t add_shareable(struct packer *packer, int index, struct shareable *object) {
    if (object->type->on_crossing) object->type->on_crossing(packer->L, index);
    shareable_remember(packer->L, index);
    /* The node gets its kind only once it holds its reference. */
    uint32_t node = packer_add_node(packer, N_NEEDS, identity_of_object(packer->L, index), index);
    node_at(packer, node)->kind = N_SHAREABLE;
    node_at(packer, node)->shareable = object;
    if (object != packer->snapshot->owner) shareable_retain(object);
    return node;
}

static uint32_t add_table(struct packer *packer, int index, uint64_t identity) {
    struct constant constant = constant_find(packer->L, index);
    uint32_t node = packer_add_node(packer, N_TABLE, identity, index);
    if (!constant.snapshot || !snapshot_try_retain(constant.snapshot)) return node;
    node_at(packer, node)->kind = N_CONSTANT;
    node_at(packer, node)->constants = constant.snapshot;
    return node;
}

static uint32_t add_native(struct packer *packer, int index, uint64_t identity) {
    uint32_t node = packer_add_node(packer, N_NATIVE, identity, index);
    node_at(packer, node)->function = lua_tocfunction(packer->L, index);
    return node;
}

/* A listed library's table is a capture like any other, since the script may have changed it. */
static bool crosses_by_name(const char *name, int type, enum usage usage) {
    if (*name == LIBRARY_VOUCHED || *name == LIBRARY_UNKNOWN) return usage != USAGE_NONE;
    return type != LUA_TTABLE || usage == USAGE_COPIED;
}

static uint32_t add_object(struct packer *packer, int index, uint64_t identity) {
    lua_State *L = packer->L;
    int type = lua_type(L, index);
    if (type == LUA_TSTRING) return packer_add_node(packer, N_STRING, identity, index);
    struct shareable *shareable = shareable_test(L, index);
    if (shareable) return add_shareable(packer, index, shareable);
    const char *name = library_name(L, index);
    if (name ? *name == LIBRARY_BY_VALUE : shareable_of_closure(L, index, NULL) != NULL)
        return add_native(packer, index, identity);
    if (type == LUA_TTABLE && !name) return add_table(packer, index, identity);

    enum usage usage = packer_usage(packer, index, false);
    if (name && packer->guide && strcmp(name, LUA_GNAME ":require") == 0)
        return packer_add_node(packer, N_REQUIRE, identity, index);
    if (name && crosses_by_name(name, type, usage))
        return packer_add_node(packer, N_LIBRARY, identity, index);
    if (type == LUA_TTABLE) return add_table(packer, index, identity);
    if (usage == USAGE_NONE) return packer_add_node(packer, N_STUB, identity, index);
    if (type == LUA_TFUNCTION && !lua_iscfunction(L, index))
        return add_closure(packer, index, identity);
    uint32_t node = packer_add_node(packer, N_OPAQUE, identity, index);
    if (usage == USAGE_COPIED && (packer->guide || node_at(packer, node)->origin))
        node_at(packer, node)->kind = N_STUB;
    return node;
}

struct value packer_refer(struct packer *packer, int index) {
    lua_State *L = packer->L;
    int type = lua_type(L, index);
    if (!is_object(type) && (type != LUA_TSTRING || lua_rawlen(L, index) < LONG_STRING))
        return snapshot_scalar(L, packer->snapshot, index);
    uint64_t identity = identity_of_object(L, index);
    uint32_t node = map_get(packer->nodes, identity);
    return node_value(node ? node : add_object(packer, lua_absindex(L, index), identity));
}

uint32_t packer_find_env(struct packer *packer, int env) {
    uint64_t identity = identity_of_env(packer->L, env);
    uint32_t node = map_get(packer->nodes, identity);
    return node ? node : packer_add_node(packer, N_ENV, identity, env);
}

/* Until it is filled, the name stands for a global, and `first` is its environment. */
uint32_t packer_find_global(struct packer *packer, uint32_t env, struct slice name) {
    uint64_t identity = identity_of_global(node_at(packer, env)->identity, name);
    uint32_t node = map_get(packer->nodes, identity);
    if (node) return node;
    lua_pushlstring(packer->L, name.bytes, name.length);
    node = packer_add_node(packer, N_GLOBAL, identity, -1);
    node_at(packer, node)->first = env;
    lua_pop(packer->L, 1);
    return node;
}

static void fill_the_rest(struct packer *packer) {
    for (bool within = true; packer->filled < packer->snapshot->nodes.count; packer->filled++) {
        uint32_t node = packer->filled;
        const struct node *next = node_at(packer, node);
        if (next->count || (next->origin && packer->purpose == PACK_CHANGES)) continue;
        packer_fill(packer, node);
        if (packer->gives_up && node_at(packer, packer->first_immovable)->count) return;
        if (within && packer_would_pass_limit(packer, 0) &&
            node_at(packer, node)->kind == N_TABLE) {
            packer_obstruct(packer, node, OBSTACLE_TOO_LARGE);
            within = false;
        }
    }
}

/* ---- Entry points ---- */

struct packer *pack_begin(lua_State *L, enum pack_purpose purpose, int source) {
    luaL_checkstack(L, 2 * LUA_MINSTACK, NULL);
    source = source ? lua_absindex(L, source) : 0;
    library_refresh(L);
    struct packer *packer = box_scoped(L, sizeof *packer, &PACKER_BOX);
    struct copy *copy = copy_new(L, NULL);
    struct snapshot *snapshot = copy->snapshot = snapshot_retain_weak(snapshot_new(L));
    copy->owns = copy->original = true;
    lua_getiuservalue(L, -1, COPY_OBJECTS);
    *packer = (struct packer){.L = L,
                              .snapshot = snapshot,
                              .purpose = purpose,
                              .copy = lua_absindex(L, -2),
                              .objects = lua_absindex(L, -1),
                              .source = source,
                              .nodes = &copy->nodes,
                              .filled = 1};
    vector_push(L, snapshot->nodes, (struct node){.kind = N_NEEDS});
    if (source)
        snapshot->source =
            snapshot_retain_weak(((struct copy *)lua_touserdata(L, source))->snapshot);
    if (purpose == PACK_CAPTURES) {
        modules_push_search_paths(L);
        snapshot->path = snapshot_scalar(L, snapshot, -2);
        snapshot->cpath = snapshot_scalar(L, snapshot, -1);
        lua_pop(L, 2);
    }
    return packer;
}

struct value pack_value(struct packer *packer, int index) {
    size_t before = snapshot_size(packer->snapshot);
    packer->budget_end = before + ((size_t)PACK_LIMIT_MEGABYTES << 20);
    struct value value = packer_refer(packer, index);
    fill_the_rest(packer);
    gc_add_pressure(packer->L, snapshot_size(packer->snapshot) - before);
    return value;
}

void pack_change(struct packer *packer, uint32_t origin) {
    lua_State *L = packer->L;
    const struct copy *source = lua_touserdata(L, packer->source);
    const struct value *values = node_values(source->snapshot, origin);
    size_t before = snapshot_size(packer->snapshot);
    /* Changes have nowhere else to go, so they are not limited. */
    packer->budget_end = SIZE_MAX;
    lua_getiuservalue(L, packer->source, COPY_OBJECTS);
    lua_rawgeti(L, -1, origin);

    uint32_t node;
    enum node_kind kind = snapshot_node(source->snapshot, origin)->kind;
    if (kind == N_CELL) {
        int n = copy_upvalue(source, origin);
        uint64_t identity = identity_of_cell(L, -1, n);
        if (!(node = map_get(packer->nodes, identity))) {
            node = packer_add_node(packer, N_CELL, identity, -1);
            node_at(packer, node)->upvalue = (uint8_t)n;
        }
    } else if (kind == N_GLOBAL) {
        struct slice name = {snapshot_string(source->snapshot, values[1]), values[1].length};
        node = packer_find_global(packer, packer_find_env(packer, -1), name);
    } else {
        uint64_t identity = identity_of_object(L, -1);
        if (!(node = map_get(packer->nodes, identity)))
            node = packer_add_node(packer, N_TABLE, identity, -1);
    }
    lua_pop(L, 2);
    vector_push(L, packer->snapshot->roots, node_value(node));
    packer_fill(packer, node);
    fill_the_rest(packer);
    gc_add_pressure(L, snapshot_size(packer->snapshot) - before);
}

struct snapshot *pack_take(struct packer *packer) {
    ((struct copy *)lua_touserdata(packer->L, packer->copy))->owns = false;
    map_free(packer->nodes);
    return packer->snapshot;
}

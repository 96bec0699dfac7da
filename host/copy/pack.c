/* An object gets its node when it is first met, and the node is filled in its turn. So each
 * node's values lie together, and the nodes are the work list. */
#include "copy/pack.h"

#include "copy/catalog.h"
#include "copy/constant.h"
#include "copy/contents.h"
#include "copy/identity.h"
#include "copy/library.h"

#include <stdlib.h>
#include <string.h>

enum {
    LONG_STRING = 128,
    ENTRY_SIZE = 2 * sizeof(struct value),
    LARGE = 1024, /* past the limit, the scalars in a larger table or string are left out */
};

static const char REQUIRES = 0; /* a code's dump -> the set of modules that it requires */

static struct value refer(struct packer *packer, int index);

static int free_packer(lua_State *L) {
    struct packer *packer = lua_touserdata(L, 1);
    code_cache_free(&packer->codes);
    free(packer->needs.items);
    packer->needs.items = NULL;
    return 0;
}

static const struct box_type PACKER_BOX = {free_packer, 0};

/* ---- Nodes ---- */

static struct node *node_at(const struct packer *packer, uint32_t node) {
    return parcel_node(packer->parcel, node);
}

static void append(struct packer *packer, struct value value) {
    vector_push(packer->L, packer->parcel->values, value);
}

/* Appends the value on top of the stack, and pops it. */
static void append_top(struct packer *packer) {
    append(packer, refer(packer, -1));
    lua_pop(packer->L, 1);
}

static void obstruct(struct packer *packer, uint32_t node, enum obstacle obstacle) {
    node_at(packer, node)->marks |= MARK_IMMOVABLE;
    node_at(packer, node)->obstacle = (uint8_t)obstacle;
    if (!packer->first_immovable) packer->first_immovable = node;
}

/* The value at `index` stands for the node. */
static uint32_t add_node(struct packer *packer, enum node_kind kind, uint64_t identity, int index) {
    lua_State *L = packer->L;
    struct node node = {.kind = (uint8_t)kind, .parent = packer->current, .identity = identity};
    if (node.parent) node.via = packer->parcel->values.count - node_at(packer, node.parent)->first;
    if (packer->source) node.origin = copy_node_of(L, packer->source, identity);
    uint32_t added = vector_push(L, packer->parcel->nodes, node);
    *map_slot(L, packer->nodes, identity) = added;
    lua_pushvalue(L, index);
    lua_rawseti(L, packer->objects, added);
    return added;
}

static size_t packed_size(const struct parcel *parcel) {
    return parcel->nodes.count * sizeof(struct node) + parcel->values.count * sizeof(struct value) +
           parcel->bytes.count;
}

static bool would_pass_limit(const struct packer *packer, size_t more) {
    return packed_size(packer->parcel) + more > packer->budget_end;
}

/* ---- Meeting a value ---- */

static uint32_t add_closure(struct packer *packer, int index, uint64_t identity) {
    uint32_t cached = code_cache_find(packer->L, &packer->codes, index);
    struct code *code = packer->codes.codes.items[cached];
    if (cached == packer->needs.count) {
        vector_push(packer->L, packer->parcel->codes, code);
        code_retain(code);
        vector_push(packer->L, packer->needs, 0);
    }
    uint32_t node = add_node(packer, N_CLOSURE, identity, index);
    node_at(packer, node)->code = code;
    node_at(packer, node)->first = cached; /* until it is filled */
    if (code->flow.upvalues.count >= MAX_UPVALUES) obstruct(packer, node, OBSTACLE_TOO_LARGE);
    return node;
}

static uint32_t add_shareable(struct packer *packer, int index, struct shareable *object) {
    if (object->type->on_crossing) object->type->on_crossing(packer->L, index);
    shareable_remember(packer->L, index);
    /* It is not one until it holds its reference. */
    uint32_t node = add_node(packer, N_NEEDS, identity_of_object(packer->L, index), index);
    node_at(packer, node)->kind = N_SHAREABLE;
    node_at(packer, node)->shareable = object;
    if (object != packer->parcel->owner) shareable_retain(object);
    return node;
}

static uint32_t add_object(struct packer *packer, int index, uint64_t identity) {
    lua_State *L = packer->L;
    int type = lua_type(L, index);
    if (type == LUA_TSTRING) return add_node(packer, N_STRING, identity, index);
    struct shareable *shareable = shareable_test(L, index);
    if (shareable) return add_shareable(packer, index, shareable);
    if (library_holds(L, index)) return add_node(packer, N_LIBRARY, identity, index);

    if (type == LUA_TTABLE) {
        struct constant constant = constant_find(L, index);
        uint32_t node = add_node(packer, N_TABLE, identity, index);
        if (!constant.parcel || !parcel_try_retain(constant.parcel)) return node;
        node_at(packer, node)->kind = N_CONSTANT;
        node_at(packer, node)->constants = constant.parcel;
        return node;
    }
    if (type == LUA_TFUNCTION && !lua_iscfunction(L, index))
        return add_closure(packer, index, identity);
    if (!shareable_of_closure(L, index)) return add_node(packer, N_OPAQUE, identity, index);
    uint32_t node = add_node(packer, N_NATIVE, identity, index);
    node_at(packer, node)->function = lua_tocfunction(L, index);
    return node;
}

static struct value refer(struct packer *packer, int index) {
    lua_State *L = packer->L;
    int type = lua_type(L, index);
    if (!is_object(type) && (type != LUA_TSTRING || lua_rawlen(L, index) < LONG_STRING))
        return parcel_scalar(L, packer->parcel, index);
    uint64_t identity = identity_of_object(L, index);
    uint32_t node = map_get(packer->nodes, identity);
    return node_value(node ? node : add_object(packer, lua_absindex(L, index), identity));
}

/* ---- Filling nodes. The node's object is on top of the stack. ---- */

static bool has_metafield(lua_State *L, int table, const char *name) {
    if (luaL_getmetafield(L, table, name) == LUA_TNIL) return false;
    lua_pop(L, 1);
    return true;
}

static void fill_table(struct packer *packer, uint32_t node, int table) {
    lua_State *L = packer->L;
    size_t length = lua_rawlen(L, table), fields = 0;
    bool too_large = false;
    if (lua_getmetatable(L, table)) {
        if (has_metafield(L, table, "__mode")) obstruct(packer, node, OBSTACLE_WEAK);
        if (has_metafield(L, table, "__gc")) obstruct(packer, node, OBSTACLE_FINALISED);
    } else {
        lua_pushnil(L);
    }
    append_top(packer);
    node_values(packer->parcel, node)->length = length < INT32_MAX ? (uint32_t)length : 0;
    lua_pushglobaltable(L);
    if (lua_rawequal(L, table, -1)) obstruct(packer, node, OBSTACLE_ENVIRONMENT);
    lua_pop(L, 1);

    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
        /* The objects in it still matter, because other jobs may share them. */
        if (++fields > LARGE &&
            would_pass_limit(packer, fields == LARGE + 1 ? length * ENTRY_SIZE : 0))
            too_large = true;
        if (too_large) {
            obstruct(packer, node, OBSTACLE_TOO_LARGE);
            if (packer->gives_up) return;
            if (!is_object(lua_type(L, -2)) && !is_object(lua_type(L, -1))) continue;
        }
        append(packer, refer(packer, -2));
        append(packer, refer(packer, -1));
    }
}

static void fill_string(struct packer *packer, uint32_t node, int string) {
    size_t length = lua_rawlen(packer->L, string);
    if (length > LARGE && would_pass_limit(packer, length))
        obstruct(packer, node, OBSTACLE_TOO_LARGE);
    else
        append(packer, parcel_scalar(packer->L, packer->parcel, string));
}

/* A scope stands on the closure and the upvalue where it was first met, as a cell does. */
static uint32_t find_variable(struct packer *packer, int closure, const struct code *code, int n) {
    lua_State *L = packer->L;
    lua_getupvalue(L, closure, n);
    bool is_env = is_environment(L, -1, code, (uint32_t)n - 1);
    uint64_t identity =
        is_env ? key_of_pair(key_of_pointer(code) + (uint64_t)n, identity_of_env(L, -1))
               : identity_of_cell(L, closure, n);
    lua_pop(L, 1);
    uint32_t node = map_get(packer->nodes, identity);
    if (node) return node;
    node = add_node(packer, is_env ? N_SCOPE : N_CELL, identity, closure);
    node_at(packer, node)->upvalue = (uint8_t)n;
    return node;
}

static void fill_closure(struct packer *packer, int closure, uint32_t cached) {
    const struct code *code = packer->codes.codes.items[cached];
    for (int n = 1; n <= (int)code->flow.upvalues.count; n++)
        append(packer, node_value(find_variable(packer, closure, code, n)));
    if (packer->purpose != PACK_CAPTURES) return;
    if (!packer->needs.items[cached])
        packer->needs.items[cached] = add_node(packer, N_NEEDS, key_of_pair(cached, 1), closure);
    append(packer, node_value(packer->needs.items[cached]));
}

static uint32_t find_env(struct packer *packer, int env) {
    uint64_t identity = identity_of_env(packer->L, env);
    uint32_t node = map_get(packer->nodes, identity);
    return node ? node : add_node(packer, N_ENV, identity, env);
}

/* Until it is filled, the name stands for a global or a module, and `first` is its environment. */
static uint32_t find_named(struct packer *packer, enum node_kind kind, uint32_t env,
                           struct slice name) {
    uint64_t identity = identity_of_global(node_at(packer, env)->identity, name);
    uint32_t node = map_get(packer->nodes, identity);
    if (node) return node;
    lua_pushlstring(packer->L, name.bytes, name.length);
    node = add_node(packer, kind, identity, -1);
    node_at(packer, node)->first = env;
    lua_pop(packer->L, 1);
    return node;
}

static void fill_scope(struct packer *packer, uint32_t node, int closure) {
    int n = node_at(packer, node)->upvalue;
    const struct flow *flow = &node_at(packer, node_at(packer, node)->parent)->code->flow;
    lua_getupvalue(packer->L, closure, n);
    uint32_t env = find_env(packer, -1);
    append(packer, node_value(env));
    for (uint32_t i = 0; i < flow->edges.count; i++)
        if (flow->edges.items[i].from == FLOW_FIRST_UPVALUE + (uint32_t)n - 1)
            append(packer, node_value(find_named(packer, N_GLOBAL, env, flow->edges.items[i].key)));
}

static void fill_global(struct packer *packer, uint32_t node, int name, uint32_t env) {
    lua_State *L = packer->L;
    struct slice slice;
    slice.bytes = lua_tolstring(L, name, &slice.length);
    append(packer, node_value(env));
    append(packer, parcel_scalar(L, packer->parcel, name));
    lua_rawgeti(L, packer->objects, env);
    push_global(L, -1, slice);
    append_top(packer);
    lua_rawseti(L, packer->objects, node);
}

static void push_requires_key(lua_State *L, int closure) {
    struct slice dump = code_of(L, closure)->bytecode.dump;
    lua_pushinteger(L, (lua_Integer)key_of_bytes(dump.bytes, dump.length));
}

static void fill_needs(struct packer *packer, int closure) {
    lua_State *L = packer->L;
    lua_pushliteral(L, "");
    if (lua_getmetatable(L, -1)) append_top(packer);
    push_registry_table(L, &REQUIRES, NULL);
    lua_pushnil(L);
    if (!lua_next(L, -2)) return;
    lua_pop(L, 2);
    push_requires_key(L, closure);
    if (lua_rawget(L, -2) == LUA_TNIL) return;
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        struct slice name;
        name.bytes = lua_tolstring(L, -2, &name.length);
        append(packer, node_value(find_named(packer, N_MODULE, 0, name)));
    }
}

bool pack_note_require(lua_State *L, int closure, struct slice module) {
    closure = lua_absindex(L, closure);
    push_registry_table(L, &REQUIRES, NULL);
    push_requires_key(L, closure);
    lua_pushvalue(L, -1);
    if (lua_rawget(L, -3) == LUA_TNIL) {
        lua_newtable(L);
        lua_replace(L, -2);
        lua_pushvalue(L, -2);
        lua_pushvalue(L, -2);
        lua_rawset(L, -5);
    }
    const char *name = lua_pushlstring(L, module.bytes, module.length);
    bool is_new = lua_getfield(L, -2, name) == LUA_TNIL;
    lua_pushboolean(L, true);
    lua_setfield(L, -4, name);
    lua_pop(L, 5);
    return is_new;
}

static void fill_module(struct packer *packer, int name) {
    append(packer, parcel_scalar(packer->L, packer->parcel, name));
    lua_getfield(packer->L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_pushvalue(packer->L, name);
    lua_rawget(packer->L, -2);
    append_top(packer);
}

static void append_library_field(lua_State *L, enum library_field field, void *context) {
    struct packer *packer = context;
    (void)L;
    append(packer, field == FIELD_CHANGED ? refer(packer, -2) : (struct value){.tag = V_NIL});
    append(packer, refer(packer, -1));
}

/* io.output and io.input keep their choice in the registry. */
static bool is_redirected(lua_State *L) {
    lua_getfield(L, LUA_REGISTRYINDEX, "_IO_input");
    lua_getfield(L, LUA_REGISTRYINDEX, "_IO_output");
    return !library_holds(L, -1) || !library_holds(L, -2);
}

/* Loading "a" may register things that "a.b" counts on. */
static void append_parent_package(struct packer *packer, const char *name) {
    lua_State *L = packer->L;
    size_t length = strcspn(name, ".:");
    if (name[length] != '.') return;
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    catalog_step(L, name, length);
    if (library_holds(L, -1)) append_library_field(L, FIELD_NESTED, packer);
}

static void fill_library(struct packer *packer, uint32_t node, int object) {
    lua_State *L = packer->L;
    library_push_name(L, object);
    const char *name = lua_tostring(L, -1);
    append(packer, parcel_scalar(L, packer->parcel, -1));
    if (packer->purpose != PACK_CAPTURES) return;
    if (strchr(name, ':') && library_push_module(L, name) && library_holds(L, -1))
        append_library_field(L, FIELD_NESTED, packer);
    append_parent_package(packer, name);
    /* Its paths cross with every parcel, and code that uses its tables stays at home. */
    if (lua_istable(L, object) && strcmp(name, "package") != 0)
        library_inspect(L, object, append_library_field, packer);
    if (strcmp(name, "io") == 0 && is_redirected(L)) obstruct(packer, node, OBSTACLE_REDIRECTED);
}

static void append_link(lua_State *L, void *context) {
    (void)L;
    append(context, refer(context, -1));
}

static void fill_opaque(struct packer *packer, uint32_t node, int object) {
    lua_State *L = packer->L;
    obstruct(packer, node, OBSTACLE_KIND);
    if (luaL_testudata(L, object, LUA_FILEHANDLE))
        lua_pushliteral(L, "a file");
    else if (luaL_getmetafield(L, object, "__name") == LUA_TSTRING)
        lua_pushfstring(L, "a userdata (%s)", lua_tostring(L, -1));
    else if (lua_isfunction(L, object))
        lua_pushliteral(L, "a C function of no installed library");
    else
        lua_pushstring(L, lua_isthread(L, object) ? "a coroutine" : "a userdata");
    append(packer, parcel_scalar(L, packer->parcel, -1));
    if (packer->purpose == PACK_CAPTURES) contents_each(L, object, append_link, packer);
}

static void fill(struct packer *packer, uint32_t node) {
    lua_State *L = packer->L;
    uint32_t note = node_at(packer, node)->first, first = packer->parcel->values.count;
    node_at(packer, node)->first = first;
    packer->current = node;
    lua_rawgeti(L, packer->objects, node);
    int object = lua_gettop(L);
    switch ((enum node_kind)node_at(packer, node)->kind) {
    case N_TABLE: fill_table(packer, node, object); break;
    case N_CLOSURE: fill_closure(packer, object, note); break;
    case N_CELL:
        lua_getupvalue(L, object, node_at(packer, node)->upvalue);
        append_top(packer);
        break;
    case N_SCOPE: fill_scope(packer, node, object); break;
    case N_GLOBAL: fill_global(packer, node, object, note); break;
    case N_NEEDS: fill_needs(packer, object); break;
    case N_MODULE: fill_module(packer, object); break;
    case N_LIBRARY: fill_library(packer, node, object); break;
    case N_NATIVE:
        for (int n = 1; lua_getupvalue(L, object, n); n++) append_top(packer);
        break;
    case N_CONSTANT:
        append(packer, (struct value){.tag = V_INTEGER, .integer = constant_find(L, object).node});
        break;
    case N_STRING: fill_string(packer, node, object); break;
    case N_OPAQUE: fill_opaque(packer, node, object); break;
    case N_ENV:
    case N_SHAREABLE: break;
    }
    lua_settop(L, object - 1);
    node_at(packer, node)->count = packer->parcel->values.count - first;
    packer->current = 0;
}

static void fill_the_rest(struct packer *packer) {
    for (bool within = true; packer->filled < packer->parcel->nodes.count; packer->filled++) {
        uint32_t node = packer->filled;
        const struct node *next = node_at(packer, node);
        if (next->count || (next->origin && packer->purpose == PACK_CHANGES)) continue;
        fill(packer, node);
        if (packer->gives_up && node_at(packer, packer->first_immovable)->count) return;
        if (within && would_pass_limit(packer, 0) && node_at(packer, node)->kind == N_TABLE) {
            obstruct(packer, node, OBSTACLE_TOO_LARGE);
            within = false;
        }
    }
}

/* ---- Entry points ---- */

static void renew_budget(struct packer *packer) {
    packer->budget_end = packed_size(packer->parcel) + ((size_t)PACK_LIMIT_MEGABYTES << 20);
}

struct packer *pack_begin(lua_State *L, enum pack_purpose purpose, int source) {
    luaL_checkstack(L, 2 * LUA_MINSTACK, NULL);
    source = source ? lua_absindex(L, source) : 0;
    library_refresh(L);
    struct packer *packer = box_scoped(L, sizeof *packer, &PACKER_BOX);
    struct copy *copy = copy_new(L, NULL);
    struct parcel *parcel = copy->parcel = parcel_observe(parcel_new(L));
    copy->owns = copy->original = true;
    lua_getiuservalue(L, -1, COPY_OBJECTS);
    *packer = (struct packer){.L = L,
                              .parcel = parcel,
                              .purpose = purpose,
                              .copy = lua_absindex(L, -2),
                              .objects = lua_absindex(L, -1),
                              .source = source,
                              .nodes = &copy->nodes,
                              .filled = 1};
    vector_push(L, parcel->nodes, (struct node){.kind = N_NEEDS});
    if (source) parcel->source = parcel_observe(((struct copy *)lua_touserdata(L, source))->parcel);
    if (purpose == PACK_CAPTURES) {
        library_push_search_paths(L);
        parcel->path = parcel_scalar(L, parcel, -2);
        parcel->cpath = parcel_scalar(L, parcel, -1);
        lua_pop(L, 2);
    }
    return packer;
}

struct value pack_value(struct packer *packer, int index) {
    renew_budget(packer);
    struct value value = refer(packer, index);
    fill_the_rest(packer);
    return value;
}

void pack_change(struct packer *packer, uint32_t origin) {
    lua_State *L = packer->L;
    const struct copy *source = lua_touserdata(L, packer->source);
    const struct value *values = node_values(source->parcel, origin);
    /* Changes have nowhere else to go, so they are not limited. */
    packer->budget_end = SIZE_MAX;
    lua_getiuservalue(L, packer->source, COPY_OBJECTS);
    lua_rawgeti(L, -1, origin);

    uint32_t node;
    enum node_kind kind = parcel_node(source->parcel, origin)->kind;
    if (kind == N_CELL) {
        int n = copy_upvalue(source, origin);
        uint64_t identity = identity_of_cell(L, -1, n);
        if (!(node = map_get(packer->nodes, identity))) {
            node = add_node(packer, N_CELL, identity, -1);
            node_at(packer, node)->upvalue = (uint8_t)n;
        }
    } else if (kind == N_GLOBAL) {
        struct slice name = {parcel_string(source->parcel, values[1]), values[1].length};
        node = find_named(packer, N_GLOBAL, find_env(packer, -1), name);
    } else {
        uint64_t identity = identity_of_object(L, -1);
        if (!(node = map_get(packer->nodes, identity)))
            node = add_node(packer, N_TABLE, identity, -1);
    }
    lua_pop(L, 2);
    vector_push(L, packer->parcel->roots, node_value(node));
    fill(packer, node);
    fill_the_rest(packer);
}

struct parcel *pack_take(struct packer *packer) {
    ((struct copy *)lua_touserdata(packer->L, packer->copy))->owns = false;
    map_free(packer->nodes);
    return packer->parcel;
}

/* The values of each kind of node. The node's object is on top of the stack. */
#include "host/copy/packer.h"

#include "host/copy/constant.h"
#include "host/copy/contents.h"
#include "host/copy/identity.h"
#include "host/copy/library.h"
#include "host/copy/library_catalog.h"
#include "host/copy/required_modules.h"

enum {
    ENTRY_SIZE = 2 * sizeof(struct value),
    LARGE = 1024, /* past the limit, the scalars in a larger table or string are left out */
};

static void append(struct packer *packer, struct value value) {
    vector_push(packer->L, packer->snapshot->values, value);
}

/* Appends the value on top of the stack, and pops it. */
static void append_top(struct packer *packer) {
    append(packer, packer_refer(packer, -1));
    lua_pop(packer->L, 1);
}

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
        if (has_metafield(L, table, "__mode")) packer_obstruct(packer, node, OBSTACLE_WEAK);
        if (has_metafield(L, table, "__gc")) packer_obstruct(packer, node, OBSTACLE_FINALISED);
    } else {
        lua_pushnil(L);
    }
    append_top(packer);
    node_values(packer->snapshot, node)->length = length < INT32_MAX ? (uint32_t)length : 0;
    lua_pushglobaltable(L);
    if (lua_rawequal(L, table, -1)) packer_obstruct(packer, node, OBSTACLE_ENVIRONMENT);
    lua_pop(L, 1);

    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
        /* The objects in it still matter, because other jobs may share them. */
        if (++fields > LARGE &&
            packer_would_pass_limit(packer, fields == LARGE + 1 ? length * ENTRY_SIZE : 0))
            too_large = true;
        if (too_large) {
            packer_obstruct(packer, node, OBSTACLE_TOO_LARGE);
            if (packer->gives_up) return;
            if (!is_object(lua_type(L, -2)) && !is_object(lua_type(L, -1))) continue;
        }
        append(packer, packer_refer(packer, -2));
        append(packer, packer_refer(packer, -1));
    }
}

static void fill_string(struct packer *packer, uint32_t node, int string) {
    size_t length = lua_rawlen(packer->L, string);
    if (length > LARGE && packer_would_pass_limit(packer, length))
        packer_obstruct(packer, node, OBSTACLE_TOO_LARGE);
    else
        append(packer, snapshot_scalar(packer->L, packer->snapshot, string));
}

/* A scope stands on the closure and the upvalue where it was first met, as a cell does. */
static uint32_t find_variable(struct packer *packer, int closure, const struct code *code, int n) {
    lua_State *L = packer->L;
    lua_getupvalue(L, closure, n);
    bool is_env = is_environment(L, -1, code, (uint32_t)n - 1);
    uint64_t identity = is_env
                            ? hash_pair(key_of_pointer(code) + (uint64_t)n, identity_of_env(L, -1))
                            : identity_of_cell(L, closure, n);
    lua_pop(L, 1);
    uint32_t node = map_get(packer->nodes, identity);
    if (node) return node;
    node = packer_add_node(packer, is_env ? N_SCOPE : N_CELL, identity, closure);
    node_at(packer, node)->upvalue = (uint8_t)n;
    return node;
}

static void fill_closure(struct packer *packer, int closure, uint32_t cached) {
    const struct code *code = packer->codes.codes.items[cached];
    for (int n = 1; n <= (int)code->flow.upvalues.count; n++)
        append(packer, node_value(find_variable(packer, closure, code, n)));
    if (packer->purpose != PACK_CAPTURES) return;
    if (!packer->needs.items[cached])
        packer->needs.items[cached] =
            packer_add_node(packer, N_NEEDS, hash_pair(cached, 1), closure);
    append(packer, node_value(packer->needs.items[cached]));
}

static void fill_scope(struct packer *packer, uint32_t node, int closure) {
    int n = node_at(packer, node)->upvalue;
    const struct flow *flow = &node_at(packer, node_at(packer, node)->parent)->code->flow;
    lua_getupvalue(packer->L, closure, n);
    uint32_t env = packer_find_env(packer, -1);
    append(packer, node_value(env));
    for (uint32_t i = 0; i < flow->edges.count; i++)
        if (flow->edges.items[i].from == FLOW_FIRST_UPVALUE + (uint32_t)n - 1)
            append(packer,
                   node_value(packer_find_named(packer, N_GLOBAL, env, flow->edges.items[i].key)));
}

static void fill_global(struct packer *packer, uint32_t node, int name, uint32_t env) {
    lua_State *L = packer->L;
    struct slice slice;
    slice.bytes = lua_tolstring(L, name, &slice.length);
    append(packer, node_value(env));
    append(packer, snapshot_scalar(L, packer->snapshot, name));
    lua_rawgeti(L, packer->objects, env);
    push_global(L, -1, slice);
    append_top(packer);
    lua_rawseti(L, packer->objects, node);
}

static void fill_needs(struct packer *packer, int closure) {
    lua_State *L = packer->L;
    lua_pushliteral(L, "");
    if (lua_getmetatable(L, -1)) append_top(packer);
    if (!requirements_push(L, closure)) return;
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        struct slice name;
        name.bytes = lua_tolstring(L, -2, &name.length);
        append(packer, node_value(packer_find_named(packer, N_MODULE, 0, name)));
    }
}

static void fill_module(struct packer *packer, int name) {
    append(packer, snapshot_scalar(packer->L, packer->snapshot, name));
    lua_getfield(packer->L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_pushvalue(packer->L, name);
    lua_rawget(packer->L, -2);
    append_top(packer);
}

static void append_library_field(lua_State *L, enum library_field field, void *context) {
    struct packer *packer = context;
    (void)L;
    append(packer,
           field == FIELD_CHANGED ? packer_refer(packer, -2) : (struct value){.tag = V_NIL});
    append(packer, packer_refer(packer, -1));
}

static bool is_redirected(lua_State *L) {
    library_push_default_files(L);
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
    append(packer, snapshot_scalar(L, packer->snapshot, -1));
    if (packer->purpose != PACK_CAPTURES) return;
    if (strchr(name, ':') && library_push_module(L, name) && library_holds(L, -1))
        append_library_field(L, FIELD_NESTED, packer);
    append_parent_package(packer, name);
    /* Its paths cross with every snapshot, and code that uses its tables stays at home. */
    if (lua_istable(L, object) && strcmp(name, "package") != 0)
        library_inspect(L, object, append_library_field, packer);
    if (strcmp(name, "io") == 0 && is_redirected(L))
        packer_obstruct(packer, node, OBSTACLE_REDIRECTED);
}

static void append_link(lua_State *L, void *context) {
    (void)L;
    append(context, packer_refer(context, -1));
}

static void fill_opaque(struct packer *packer, uint32_t node, int object) {
    lua_State *L = packer->L;
    packer_obstruct(packer, node, OBSTACLE_KIND);
    if (luaL_testudata(L, object, LUA_FILEHANDLE))
        lua_pushliteral(L, "a file");
    else if (luaL_getmetafield(L, object, "__name") == LUA_TSTRING)
        lua_pushfstring(L, "a userdata (%s)", lua_tostring(L, -1));
    else if (lua_isfunction(L, object))
        lua_pushliteral(L, "a C function of no installed library");
    else
        lua_pushstring(L, lua_isthread(L, object) ? "a coroutine" : "a userdata");
    append(packer, snapshot_scalar(L, packer->snapshot, -1));
    if (packer->purpose == PACK_CAPTURES) contents_each(L, object, append_link, packer);
}

void packer_fill(struct packer *packer, uint32_t node) {
    lua_State *L = packer->L;
    uint32_t note = node_at(packer, node)->first, first = packer->snapshot->values.count;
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
    node_at(packer, node)->count = packer->snapshot->values.count - first;
    packer->current = 0;
}

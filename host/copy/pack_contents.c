/* The values of each kind of node. The node's object is on top of the stack. */
#include "host/copy/packer.h"

#include "host/copy/constant.h"
#include "host/copy/contents.h"
#include "host/copy/identity.h"
#include "host/copy/library.h"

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

static void append_used_fields(struct packer *packer, uint32_t node, int table) {
    lua_State *L = packer->L;
    node_at(packer, node)->marks |= MARK_PARTIAL;
    for (uint32_t i = 0; packer->guide && i < packer->guide->keys.count; i++) {
        struct slice key = packer->guide->keys.items[i];
        lua_pushlstring(L, key.bytes, key.length);
        append(packer, packer_refer(packer, -1));
        lua_rawget(L, table);
        append_top(packer);
    }
}

static void append_all_fields(struct packer *packer, uint32_t node, int table) {
    lua_State *L = packer->L;
    size_t length = lua_rawlen(L, table), fields = 0;
    bool too_large = false;
    node_values(packer->snapshot, node)->length = length < INT32_MAX ? (uint32_t)length : 0;
    allowance_spend_on_table(L, packer->allowance, table, 2);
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

static bool is_proxy(const struct packer *packer, uint32_t node) {
    uint32_t origin = node_at(packer, node)->origin;
    return origin && snapshot_node(packer->snapshot->source, origin)->marks & MARK_STORED;
}

/* A copy of a weak table would keep its own entries, but a result may as well be one. */
static void fill_table(struct packer *packer, uint32_t node, int table) {
    lua_State *L = packer->L;
    enum usage usage = is_proxy(packer, node) ? USAGE_NONE : packer_usage(packer, table, true);
    bool used = usage == USAGE_FIELDS || usage == USAGE_WHOLE;
    if (usage != USAGE_NONE && lua_getmetatable(L, table)) {
        if (used && has_metafield(L, table, "__mode")) packer_obstruct(packer, node, OBSTACLE_WEAK);
        if ((used || !node_at(packer, node)->origin) && has_metafield(L, table, "__gc"))
            packer_obstruct(packer, node, OBSTACLE_FINALISED);
    } else {
        lua_pushnil(L);
    }
    append_top(packer);
    lua_pushglobaltable(L);
    if (used && lua_rawequal(L, table, -1)) packer_obstruct(packer, node, OBSTACLE_ENVIRONMENT);
    if (usage <= USAGE_FIELDS)
        append_used_fields(packer, node, table);
    else
        append_all_fields(packer, node, table);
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

static void fill_closure(struct packer *packer, uint32_t node, int closure) {
    lua_State *L = packer->L;
    const struct code *code = node_at(packer, node)->code;
    for (int n = 1; n <= (int)code->flow.upvalues.count; n++)
        append(packer, node_value(find_variable(packer, closure, code, n)));
    if (!packer->guide || lua_rawgetp(L, packer->guide->links, code) == LUA_TNIL) return;
    uint64_t identity = identity_of_object(L, -1);
    uint32_t needs = map_get(packer->nodes, identity);
    append(packer, node_value(needs ? needs : packer_add_node(packer, N_NEEDS, identity, -1)));
}

static void fill_scope(struct packer *packer, uint32_t node, int closure) {
    uint32_t n = node_at(packer, node)->upvalue;
    const struct flow *flow = &node_at(packer, node_at(packer, node)->parent)->code->flow;
    lua_getupvalue(packer->L, closure, (int)n);
    uint32_t env = packer_find_env(packer, -1);
    append(packer, node_value(env));
    FOR_EACH_FIELD(access, flow, n - 1) {
        append(packer, node_value(packer_find_global(packer, env, access->key.constant)));
    }
}

static void fill_global(struct packer *packer, uint32_t node, int name, uint32_t env) {
    lua_State *L = packer->L;
    struct slice slice;
    slice.bytes = lua_tolstring(L, name, &slice.length);
    append(packer, node_value(env));
    append(packer, snapshot_scalar(L, packer->snapshot, name));
    lua_rawgeti(L, packer->objects, env);
    push_global(L, -1, slice, !packer->guide || packer->guide->trusting);
    append_top(packer);
    lua_rawseti(L, packer->objects, node);
}

/* Until it is filled, a pair of its name and value stands for an N_MODULE or the N_STRINGS. */
static void fill_needs(struct packer *packer, int needs) {
    lua_State *L = packer->L;
    for (lua_pushnil(L); lua_next(L, needs); lua_settop(L, needs + 1)) {
        struct slice name = {"", 0};
        if (!lua_isinteger(L, -2)) name.bytes = lua_tolstring(L, -2, &name.length);
        uint64_t identity = identity_of_global(0, name);
        uint32_t node = map_get(packer->nodes, identity);
        if (!node) {
            lua_createtable(L, 2, 0);
            for (int part = 1; part <= 2; part++) {
                lua_pushvalue(L, needs + part);
                lua_rawseti(L, -2, part);
            }
            node = packer_add_node(packer, name.length ? N_MODULE : N_STRINGS, identity, -1);
        }
        append(packer, node_value(node));
    }
}

static void append_pair(struct packer *packer, int pair) {
    for (int part = 1; part <= 2; part++) {
        lua_rawgeti(packer->L, pair, part);
        append_top(packer);
    }
}

static void fill_shareable(struct packer *packer, int handle) {
    lua_pushvalue(packer->L, handle);
    if (packer->guide && lua_rawget(packer->L, packer->guide->links) != LUA_TNIL)
        append_pair(packer, lua_gettop(packer->L));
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
        lua_pushliteral(L, "a C function of no library");
    else
        lua_pushstring(L, lua_isthread(L, object) ? "a coroutine" : "a userdata");
    append(packer, snapshot_scalar(L, packer->snapshot, -1));
    if (packer->purpose == PACK_CAPTURES)
        contents_each(L, object, packer->allowance, append_link, packer);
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
    case N_CLOSURE: fill_closure(packer, node, object); break;
    case N_CELL:
        lua_getupvalue(L, object, node_at(packer, node)->upvalue);
        append_top(packer);
        break;
    case N_SCOPE: fill_scope(packer, node, object); break;
    case N_GLOBAL: fill_global(packer, node, object, note); break;
    case N_NEEDS: fill_needs(packer, object); break;
    case N_MODULE:
    case N_STRINGS: append_pair(packer, object); break;
    case N_SHAREABLE: fill_shareable(packer, object); break;
    case N_LIBRARY:
        lua_pushstring(L, library_name(L, object));
        append(packer, snapshot_scalar(L, packer->snapshot, -1));
        break;
    case N_STUB:
        append(packer, (struct value){.tag = V_INTEGER, .integer = lua_type(L, object)});
        break;
    case N_NATIVE:
        for (int n = 1; lua_getupvalue(L, object, n); n++) append_top(packer);
        break;
    case N_CONSTANT:
        append(packer, (struct value){.tag = V_INTEGER, .integer = constant_find(L, object).node});
        break;
    case N_STRING: fill_string(packer, node, object); break;
    case N_OPAQUE: fill_opaque(packer, node, object); break;
    case N_ENV:
    case N_REQUIRE: break;
    }
    lua_settop(L, object - 1);
    node_at(packer, node)->count = packer->snapshot->values.count - first;
    packer->current = 0;
}

/* An object is made empty when it is first needed and filled in its turn, so cycles cost nothing.
 */
#include "host/copy/unpack.h"

#include "host/copy/constant.h"
#include "host/copy/describe.h"
#include "host/copy/identity.h"
#include "host/copy/library.h"

struct unpacker {
    lua_State *L;
    struct copy *copy;
    const struct snapshot *snapshot;
    int box, objects;          /* stack indexes */
    const struct copy *source; /* this state's copy of the snapshot's source, if it has one */
    int originals;
};

static void push_value(const struct unpacker *unpacker, struct value value);

/* Pushes a few slots, which the caller removes. */
static struct unpacker begin(lua_State *L, int copy, bool with_origins) {
    luaL_checkstack(L, 2 * LUA_MINSTACK, NULL);
    struct unpacker unpacker = {
        .L = L, .copy = lua_touserdata(L, copy), .box = lua_absindex(L, copy)};
    unpacker.snapshot = unpacker.copy->snapshot;
    if (!unpacker.copy->upvalues && !unpacker.copy->original)
        unpacker.copy->upvalues = allocate(L, unpacker.snapshot->nodes.count);
    lua_getiuservalue(L, copy, COPY_OBJECTS);
    unpacker.objects = lua_gettop(L);
    const struct snapshot *source = with_origins ? unpacker.snapshot->source : NULL;
    if (source) unpacker.source = copy_find(L, source, true);
    if (source && !unpacker.source) unpacker.source = copy_find(L, source, false);
    if (unpacker.source) {
        lua_getiuservalue(L, -1, COPY_OBJECTS);
        unpacker.originals = lua_gettop(L);
    }
    return unpacker;
}

/* Makes the value on top stand for the node, and leaves it there. */
static void assign(const struct unpacker *unpacker, uint32_t node, bool empty) {
    vector_reserve(unpacker->L, unpacker->copy->built, 1);
    lua_pushvalue(unpacker->L, -1);
    lua_rawseti(unpacker->L, unpacker->objects, node);
    if (empty) vector_push(unpacker->L, unpacker->copy->built, node);
}

/* Pushes what already stands for the node; or nothing, and returns false. */
static bool push_existing(const struct unpacker *unpacker, uint32_t node) {
    lua_State *L = unpacker->L;
    if (lua_rawgeti(L, unpacker->objects, node) != LUA_TNIL) return true;
    lua_pop(L, 1);
    uint32_t origin = snapshot_node(unpacker->snapshot, node)->origin;
    if (!origin || !unpacker->source) return false;
    if (lua_rawgeti(L, unpacker->originals, origin) == LUA_TNIL) {
        lua_pop(L, 1);
        return false;
    }
    if (snapshot_node(unpacker->snapshot, node)->kind == N_CELL)
        unpacker->copy->upvalues[node] = (uint8_t)copy_upvalue(unpacker->source, origin);
    assign(unpacker, node, false);
    return true;
}

/* ---- Making objects ---- */

static int raise_placeholder(lua_State *L) {
    return luaL_error(L, "%s", lua_tostring(L, lua_upvalueindex(1)));
}

static void push_placeholder(lua_State *L, const struct snapshot *snapshot, uint32_t node) {
    static const luaL_Reg EVENTS[] = {
        {"__index", raise_placeholder}, {"__newindex", raise_placeholder},
        {"__call", raise_placeholder},  {"__len", raise_placeholder},
        {"__pairs", raise_placeholder}, {"__concat", raise_placeholder},
        {"__close", raise_placeholder}, {NULL, NULL}};
    lua_newuserdatauv(L, 0, 0);
    lua_newtable(L);
    describe_variable(L, snapshot, node);
    describe_obstacle(L, snapshot, node);
    lua_pushfstring(L, "%s, which %s, could not come back from its worker", lua_tostring(L, -2),
                    lua_tostring(L, -1));
    lua_replace(L, -3);
    lua_pop(L, 1);
    lua_pushvalue(L, -1);
    lua_setfield(L, -3, "__name");
    luaL_setfuncs(L, EVENTS, 1);
    lua_setmetatable(L, -2);
}

static void push_empty_table(lua_State *L, const struct snapshot *snapshot, uint32_t node) {
    uint32_t fields = snapshot_node(snapshot, node)->count / 2;
    uint32_t length = node_values(snapshot, node)->length;
    /* Keeping the array's size keeps the length of a list with holes. */
    if (length > 4 * fields + 8) length = 0;
    lua_createtable(L, (int)length, fields > length ? (int)(fields - length) : 0);
}

static void push_constant(lua_State *L, struct snapshot *constants, uint32_t node) {
    if (!copy_find(L, constants, true)) copy_open(L, constants)->constant = true;
    unpack_value(L, -1, node_value(node));
    lua_remove(L, -2);
}

static void push_new(const struct unpacker *unpacker, uint32_t index) {
    lua_State *L = unpacker->L;
    const struct snapshot *snapshot = unpacker->snapshot;
    const struct node *node = snapshot_node(snapshot, index);
    const struct value *values = node_values(snapshot, index);
    if (node->marks & MARK_IMMOVABLE) {
        push_placeholder(L, snapshot, index);
        assign(unpacker, index, false);
        return;
    }
    switch ((enum node_kind)node->kind) {
    case N_TABLE:
        push_empty_table(L, snapshot, index);
        if (unpacker->copy->constant) constant_adopt(L, -1, unpacker->box);
        break;
    case N_CLOSURE:
        code_push_factory(L, node->code);
        lua_call(L, 0, 1);
        break;
    case N_NATIVE:
        for (uint32_t i = 0; i < node->count; i++) lua_pushnil(L);
        lua_pushcclosure(L, node->function, (int)node->count);
        break;
    case N_ENV:
        lua_newtable(L);
        remember_environment(L, -1);
        lua_pushvalue(L, -1);
        lua_setfield(L, -2, LUA_GNAME);
        break;
    case N_SCOPE:
    case N_GLOBAL:
    case N_STRING: push_value(unpacker, values[0]); break;
    case N_LIBRARY: library_push(L, snapshot_string(snapshot, values[0])); break;
    case N_SHAREABLE: shareable_push(L, node->shareable); break;
    case N_CONSTANT: push_constant(L, node->constants, (uint32_t)values[0].integer); break;
    default: lua_pushboolean(L, true);
    }
    assign(unpacker, index, true);
}

static void push_value(const struct unpacker *unpacker, struct value value) {
    if (value.tag != V_NODE)
        snapshot_push_scalar(unpacker->L, unpacker->snapshot, value);
    else if (!push_existing(unpacker, value.node))
        push_new(unpacker, value.node);
}

/* ---- Filling them. Each of these can be done twice without harm. ---- */

static void build_links(const struct unpacker *unpacker, const struct value *links,
                        uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        push_value(unpacker, links[i]);
        lua_pop(unpacker->L, 1);
    }
}

static void fill_table(const struct unpacker *unpacker, int table, const struct value *values,
                       uint32_t count) {
    for (uint32_t i = 1; i < count; i += 2) {
        push_value(unpacker, values[i]);
        push_value(unpacker, values[i + 1]);
        lua_rawset(unpacker->L, table);
    }
    push_value(unpacker, values[0]);
    if (lua_isuserdata(unpacker->L, -1)) lua_pushnil(unpacker->L); /* a placeholder */
    lua_setmetatable(unpacker->L, table);
}

static void fill_closure(const struct unpacker *unpacker, int closure, uint32_t node) {
    lua_State *L = unpacker->L;
    const struct value *values = node_values(unpacker->snapshot, node);
    uint32_t upvalues = snapshot_node(unpacker->snapshot, node)->code->flow.upvalues.count;
    for (int n = 1; n <= (int)upvalues; n++) {
        uint32_t variable = values[n - 1].node;
        if (snapshot_node(unpacker->snapshot, variable)->kind == N_SCOPE) {
            push_value(unpacker, values[n - 1]);
            lua_setupvalue(L, closure, n);
            continue;
        }
        if (push_existing(unpacker, variable)) {
            lua_upvaluejoin(L, closure, n, -1, unpacker->copy->upvalues[variable]);
        } else {
            unpacker->copy->upvalues[variable] = (uint8_t)n;
            lua_pushvalue(L, closure);
            assign(unpacker, variable, true);
        }
        lua_pop(L, 1);
    }
    build_links(unpacker, values + upvalues,
                snapshot_node(unpacker->snapshot, node)->count - upvalues);
}

/* Pops a table, and records the change of one of its fields. */
static void add_patch(const struct unpacker *unpacker, struct value key, struct value value) {
    lua_State *L = unpacker->L;
    push_value(unpacker, key);
    push_value(unpacker, value);
    if (lua_getiuservalue(L, unpacker->box, COPY_PATCHES) == LUA_TNIL) {
        lua_newtable(L);
        lua_replace(L, -2);
        lua_pushvalue(L, -1);
        lua_setiuservalue(L, unpacker->box, COPY_PATCHES);
    }
    lua_insert(L, -4);
    for (int part = 3; part > 0; part--) lua_rawseti(L, -1 - part, unpacker->copy->patches + part);
    unpacker->copy->patches += 3;
    lua_pop(L, 1);
}

static void fill_library(const struct unpacker *unpacker, int library, const struct value *values,
                         uint32_t count) {
    for (uint32_t i = 1; i < count; i += 2) {
        if (values[i].tag == V_NIL) {
            build_links(unpacker, &values[i + 1], 1);
        } else {
            lua_pushvalue(unpacker->L, library);
            add_patch(unpacker, values[i], values[i + 1]);
        }
    }
}

static void fill(const struct unpacker *unpacker, uint32_t node) {
    lua_State *L = unpacker->L;
    const struct value *values = node_values(unpacker->snapshot, node);
    uint32_t count = snapshot_node(unpacker->snapshot, node)->count;
    lua_rawgeti(L, unpacker->objects, node);
    int object = lua_gettop(L);
    switch ((enum node_kind)snapshot_node(unpacker->snapshot, node)->kind) {
    case N_TABLE: fill_table(unpacker, object, values, count); break;
    case N_CLOSURE: fill_closure(unpacker, object, node); break;
    case N_CELL:
        push_value(unpacker, values[0]);
        lua_setupvalue(L, object, unpacker->copy->upvalues[node]);
        break;
    case N_GLOBAL:
        push_value(unpacker, values[1]);
        push_value(unpacker, values[2]);
        lua_rawset(L, object);
        break;
    case N_NATIVE:
        for (uint32_t i = 0; i < count; i++) {
            push_value(unpacker, values[i]);
            lua_setupvalue(L, object, (int)i + 1);
        }
        break;
    case N_SCOPE:
    case N_NEEDS: build_links(unpacker, values, count); break;
    case N_LIBRARY: fill_library(unpacker, object, values, count); break;
    case N_MODULE:
        lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
        add_patch(unpacker, values[0], values[1]);
        break;
    default: break;
    }
    lua_settop(L, object - 1);
}

static void fill_the_rest(const struct unpacker *unpacker) {
    struct copy *copy = unpacker->copy;
    for (; copy->filled < copy->built.count; copy->filled++)
        fill(unpacker, copy->built.items[copy->filled]);
}

static void refill(const struct unpacker *unpacker, uint32_t node) {
    lua_State *L = unpacker->L;
    if (!push_existing(unpacker, node)) return;
    if (snapshot_node(unpacker->snapshot, node)->kind == N_TABLE) {
        for (lua_pushnil(L); lua_next(L, -2);) {
            lua_copy(L, -2, -1);
            lua_pushnil(L);
            lua_rawset(L, -4);
        }
    }
    lua_pop(L, 1);
    fill(unpacker, node);
}

/* ---- Entry points ---- */

void unpack_value(lua_State *L, int copy, struct value value) {
    int result = lua_gettop(L) + 1;
    struct unpacker unpacker = begin(L, copy, false);
    const struct snapshot *snapshot = unpacker.snapshot;
    if (unpacker.copy->built.count == 0 && snapshot->path.tag == V_STRING &&
        snapshot->cpath.tag == V_STRING)
        library_set_search_paths(L, snapshot_string(snapshot, snapshot->path),
                                 snapshot_string(snapshot, snapshot->cpath));
    push_value(&unpacker, value);
    fill_the_rest(&unpacker);
    lua_replace(L, result);
}

int unpack_roots(lua_State *L, struct snapshot *snapshot) {
    int count = (int)snapshot->roots.count, base = lua_gettop(L);
    luaL_checkstack(L, count + 3 * LUA_MINSTACK, "too many values");
    if (snapshot->nodes.count <= 1) {
        for (int i = 0; i < count; i++) snapshot_push_scalar(L, snapshot, snapshot->roots.items[i]);
        return count;
    }
    copy_new(L, snapshot);
    struct unpacker unpacker = begin(L, -1, true);
    for (int i = 0; i < count; i++) push_value(&unpacker, snapshot->roots.items[i]);
    fill_the_rest(&unpacker);
    lua_rotate(L, base + 1, count);
    lua_settop(L, base + count);
    return count;
}

void unpack_restore(lua_State *L, int copy, uint32_t node) {
    int top = lua_gettop(L);
    struct unpacker unpacker = begin(L, copy, false);
    refill(&unpacker, node);
    lua_settop(L, top);
}

void unpack_changes(lua_State *L, struct snapshot *changes) {
    lua_pushnil(L);
    int top = lua_gettop(L);
    copy_new(L, changes);
    struct unpacker unpacker = begin(L, -1, true);
    for (uint32_t i = 0; i < changes->roots.count; i++)
        refill(&unpacker, changes->roots.items[i].node);
    push_value(&unpacker, changes->enclosure);
    lua_replace(L, top);
    fill_the_rest(&unpacker);
    lua_settop(L, top);
}

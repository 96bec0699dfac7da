/* An object is made empty when it is first needed and filled in its turn, so cycles cost nothing.
 */
#include "host/copy/unpack.h"

#include "host/copy/constant.h"
#include "host/copy/describe.h"
#include "host/copy/identity.h"
#include "host/copy/library.h"
#include "host/copy/modules.h"
#include "host/copy/store_log.h"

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

static int raise_stub(lua_State *L) {
    return luaL_error(L, "this function was left behind in the Lua state that made it");
}

static void push_stub(lua_State *L, int type) {
    if (type == LUA_TTHREAD) {
        lua_newthread(L);
    } else if (type == LUA_TUSERDATA) {
        lua_newuserdatauv(L, 0, 0);
    } else {
        lua_pushnil(L); /* so that it equals no other */
        lua_pushcclosure(L, raise_stub, 1);
    }
}

/* A handle of this copy's own, if it is to hold the results as this copy has them. */
static void push_handle(lua_State *L, const struct node *node, const struct value *values) {
    if (node->count == 0 || values[0].integer < FUTURE_RETURNED)
        shareable_push(L, node->shareable);
    else
        shareable_push_new(L, node->shareable);
}

static void push_empty_table(lua_State *L, const struct snapshot *snapshot, uint32_t node) {
    uint32_t fields = snapshot_node(snapshot, node)->count / 2;
    uint32_t length = node_values(snapshot, node)->length;
    /* Keeping the array's size keeps the length of a list with holes. */
    if (length > 4 * fields + 8) length = 0;
    const struct value *keys = node_values(snapshot, node) + 1;
    uint32_t others = 0;
    for (size_t i = 0; i < fields; i++)
        others += keys[2 * i].tag != V_INTEGER || (lua_Unsigned)keys[2 * i].integer - 1 >= length;
    lua_createtable(L, (int)length, (int)others);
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
        if (node->marks & MARK_STORED)
            store_log_push_proxy(L);
        else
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
    case N_REQUIRE:
        copy_push_table(L, unpacker->box, COPY_MODULES);
        lua_pushcclosure(L, modules_require, 1);
        break;
    case N_STUB: push_stub(L, (int)values[0].integer); break;
    case N_SHAREABLE: push_handle(L, node, values); break;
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

static void fill(const struct unpacker *unpacker, uint32_t node) {
    lua_State *L = unpacker->L;
    const struct value *values = node_values(unpacker->snapshot, node);
    uint32_t count = snapshot_node(unpacker->snapshot, node)->count;
    lua_rawgeti(L, unpacker->objects, node);
    int object = lua_gettop(L);
    switch ((enum node_kind)snapshot_node(unpacker->snapshot, node)->kind) {
    case N_TABLE:
        if (!(snapshot_node(unpacker->snapshot, node)->marks & MARK_STORED))
            fill_table(unpacker, object, values, count);
        break;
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
    case N_SHAREABLE:
        if (count == 0 || values[0].integer < FUTURE_RETURNED) break;
        push_value(unpacker, values[1]);
        lua_setiuservalue(L, object, 1);
        break;
    case N_MODULE:
        copy_push_table(L, unpacker->box, COPY_MODULES);
        push_value(unpacker, values[0]);
        push_value(unpacker, values[1]);
        lua_rawset(L, -3);
        break;
    case N_STRINGS:
        push_value(unpacker, values[1]);
        lua_setiuservalue(L, unpacker->box, COPY_STRINGS);
        unpacker->copy->has_strings = true;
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
        modules_set_search_paths(L, snapshot_string(snapshot, snapshot->path),
                                 snapshot_string(snapshot, snapshot->cpath));
    push_value(&unpacker, value);
    fill_the_rest(&unpacker);
    lua_replace(L, result);
}

static int push_roots(lua_State *L, struct snapshot *snapshot, bool once) {
    int count = (int)snapshot->roots.count, base = lua_gettop(L);
    luaL_checkstack(L, count + 3 * LUA_MINSTACK, "too many values");
    if (snapshot->nodes.count <= 1) {
        for (int i = 0; i < count; i++) snapshot_push_scalar(L, snapshot, snapshot->roots.items[i]);
        return count;
    }
    if (!once || !copy_find(L, snapshot, true)) (once ? copy_open : copy_new)(L, snapshot);
    struct unpacker unpacker = begin(L, -1, true);
    for (int i = 0; i < count; i++) push_value(&unpacker, snapshot->roots.items[i]);
    fill_the_rest(&unpacker);
    lua_rotate(L, base + 1, count);
    lua_settop(L, base + count);
    return count;
}

int unpack_roots(lua_State *L, struct snapshot *snapshot) {
    return push_roots(L, snapshot, false);
}

int unpack_roots_once(lua_State *L, struct snapshot *snapshot) {
    return push_roots(L, snapshot, true);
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

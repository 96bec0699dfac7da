#include "host/copy/copy.h"

#include "host/copy/identity.h"
#include "host/copy/modules.h"

#include <stdlib.h>
#include <string.h>

static const char COPIES = 0; /* key -> copy, weak values */
static const char KEPT = 0;   /* key -> copy; at 1, how many more to keep before a sweep */

static int free_copy(lua_State *L) {
    struct copy *copy = lua_touserdata(L, 1);
    if (copy->owns) snapshot_release(copy->snapshot);
    snapshot_release_weak(copy->snapshot);
    free(copy->upvalues);
    free(copy->built.items);
    map_free(&copy->nodes);
    *copy = (struct copy){0};
    return 0;
}

static const struct box_type COPY_BOX = {free_copy, COPY_USER_VALUES};

struct copy *copy_new(lua_State *L, struct snapshot *snapshot) {
    if (snapshot) gc_add_pressure(L, snapshot_size(snapshot));
    struct copy *copy = box_new(L, sizeof *copy, &COPY_BOX);
    copy->snapshot = snapshot_retain_weak(snapshot);
    /* As a list it is smaller and quicker, even where only half of the nodes get built. */
    lua_createtable(L, snapshot ? (int)snapshot->nodes.count : 0, 0);
    lua_setiuservalue(L, -2, COPY_OBJECTS);
    return copy;
}

void copy_push_table(lua_State *L, int index, enum copy_user_value which) {
    if (lua_getiuservalue(L, index, (int)which) != LUA_TNIL) return;
    lua_newtable(L);
    lua_copy(L, -1, -2);
    lua_setiuservalue(L, index, (int)which);
}

void copy_swap_strings(lua_State *L, int index, bool applying) {
    if (!((struct copy *)lua_touserdata(L, index))->has_strings) return;
    if (applying)
        lua_getiuservalue(L, index, COPY_STRINGS);
    else
        lua_pushnil(L);
    modules_set_strings(L);
}

/* ---- Keeping copies ---- */

static const void *key_of(const struct snapshot *snapshot, bool original) {
    return (const char *)snapshot + original;
}

/* Nobody tells a worker that a snapshot has lost its last user, so it looks now and then. */
static lua_Integer sweep(lua_State *L, int kept) {
    lua_Integer left = 0;
    for (lua_pushnil(L); lua_next(L, kept); lua_pop(L, 1)) {
        const struct copy *copy = lua_touserdata(L, -1);
        if (!copy || !copy->snapshot) continue;
        if (copy->snapshot->users > 0)
            left++;
        else
            copy_drop(L, copy->snapshot, copy->original);
    }
    return left;
}

bool copy_any_in_use(lua_State *L) {
    push_registry_table(L, &KEPT, NULL);
    bool any = sweep(L, lua_gettop(L)) > 0;
    lua_pop(L, 1);
    return any;
}

static void enter(lua_State *L, int index) {
    const struct copy *copy = lua_touserdata(L, index);
    lua_pushvalue(L, index);
    lua_rawsetp(L, -2, key_of(copy->snapshot, copy->original));
    lua_pop(L, 1);
}

void copy_keep(lua_State *L, int index, bool weakly) {
    index = lua_absindex(L, index);
    if (!weakly) {
        push_registry_table(L, &KEPT, NULL);
        sweep_if_due(L, lua_gettop(L), sweep);
        enter(L, index);
    }
    push_registry_table(L, &COPIES, "v");
    enter(L, index);
}

static bool push_entry(lua_State *L, const void *table, const void *key) {
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, table) != LUA_TNIL) {
        if (lua_rawgetp(L, -1, key) != LUA_TNIL) return true;
        lua_pop(L, 1);
    }
    lua_pop(L, 1);
    return false;
}

struct copy *copy_find(lua_State *L, const struct snapshot *snapshot, bool original) {
    if (!push_entry(L, &COPIES, key_of(snapshot, original))) return NULL;
    lua_remove(L, -2);
    return lua_touserdata(L, -1);
}

struct copy *copy_open(lua_State *L, struct snapshot *snapshot) {
    struct copy *copy = copy_find(L, snapshot, false);
    if (copy) return copy;
    copy = copy_new(L, snapshot);
    copy_keep(L, -1, false);
    return copy;
}

void copy_drop(lua_State *L, const struct snapshot *snapshot, bool original) {
    const void *key = key_of(snapshot, original);
    if (!push_entry(L, &KEPT, key)) return;
    /* The objects can then go in the next collection, without waiting for the finaliser. */
    lua_pushnil(L);
    lua_setiuservalue(L, -2, COPY_OBJECTS);
    lua_pushnil(L);
    lua_rawsetp(L, -3, key);
    lua_pop(L, 2);
    if (!push_entry(L, &COPIES, key)) return;
    lua_pushnil(L);
    lua_rawsetp(L, -3, key);
    lua_pop(L, 2);
}

/* ---- From objects to nodes. Most runs never ask, so the map is made late. ---- */

static uint64_t identity_here(lua_State *L, const struct copy *copy, uint32_t node) {
    const struct value *values = node_values(copy->snapshot, node);
    switch (snapshot_node(copy->snapshot, node)->kind) {
    case N_TABLE:
    case N_CLOSURE:
    case N_LIBRARY:
    case N_STUB:
    case N_REQUIRE:
    case N_NATIVE: return identity_of_object(L, -1);
    case N_CELL: return identity_of_cell(L, -1, copy_upvalue(copy, node));
    case N_ENV: return identity_of_env(L, -1);
    case N_GLOBAL: {
        struct slice name = {snapshot_string(copy->snapshot, values[1]), values[1].length};
        return identity_of_global(identity_of_env(L, -1), name);
    }
    default: return 0;
    }
}

uint32_t copy_node_of(lua_State *L, int index, uint64_t identity) {
    struct copy *copy = lua_touserdata(L, index);
    if (copy->indexed < copy->built.count) {
        lua_getiuservalue(L, index, COPY_OBJECTS);
        for (; copy->indexed < copy->built.count; copy->indexed++) {
            uint32_t node = copy->built.items[copy->indexed];
            uint64_t key = lua_rawgeti(L, -1, node) ? identity_here(L, copy, node) : 0;
            lua_pop(L, 1);
            if (key) *map_slot(L, &copy->nodes, key) = node;
        }
        lua_pop(L, 1);
    }
    return map_get(&copy->nodes, identity);
}

/* ---- Finding changes ---- */

static void push_as_built(lua_State *L, const struct snapshot *snapshot, int objects,
                          struct value value) {
    if (value.tag == V_NODE)
        lua_rawgeti(L, objects, value.node);
    else
        snapshot_push_scalar(L, snapshot, value);
}

/* Pops the value. Stricter than ==: 1 is not 1.0, and NaN is itself. */
static bool pop_matches(lua_State *L, const struct snapshot *snapshot, int objects,
                        struct value value) {
    bool matches;
    if (value.tag == V_FLOAT) {
        struct value actual = {.number = lua_tonumber(L, -1)};
        matches = lua_type(L, -1) == LUA_TNUMBER && !lua_isinteger(L, -1) &&
                  actual.integer == value.integer;
    } else if (value.tag == V_INTEGER) {
        matches = lua_isinteger(L, -1) && lua_tointeger(L, -1) == value.integer;
    } else {
        push_as_built(L, snapshot, objects, value);
        matches = lua_rawequal(L, -1, -2);
        lua_pop(L, 1);
    }
    lua_pop(L, 1);
    return matches;
}

static bool table_matches(lua_State *L, const struct snapshot *snapshot, int objects,
                          uint32_t node) {
    const struct value *values = node_values(snapshot, node);
    uint32_t count = snapshot_node(snapshot, node)->count, fields = 0;
    int table = lua_gettop(L);
    bool partial = snapshot_node(snapshot, node)->marks & MARK_PARTIAL;
    if (partial && count == 1) return true;
    if (!lua_getmetatable(L, table)) lua_pushnil(L);
    if (!pop_matches(L, snapshot, objects, values[0])) return false;
    for (uint32_t i = 1; i < count; i += 2) {
        push_as_built(L, snapshot, objects, values[i]);
        lua_rawget(L, table);
        if (!pop_matches(L, snapshot, objects, values[i + 1])) return false;
    }
    if (partial) return true;
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) fields++;
    return fields == count / 2;
}

bool copy_differs(lua_State *L, int index, uint32_t node) {
    const struct copy *copy = lua_touserdata(L, index);
    const struct snapshot *snapshot = copy->snapshot;
    const struct value *values = node_values(snapshot, node);
    lua_getiuservalue(L, index, COPY_OBJECTS);
    int objects = lua_gettop(L);
    bool matches = true;
    switch (lua_rawgeti(L, objects, node) == LUA_TNIL ? N_NEEDS
                                                      : snapshot_node(snapshot, node)->kind) {
    case N_TABLE: matches = table_matches(L, snapshot, objects, node); break;
    case N_CELL:
        lua_getupvalue(L, -1, copy_upvalue(copy, node));
        matches = pop_matches(L, snapshot, objects, values[0]);
        break;
    case N_GLOBAL:
        push_global(L, -1, (struct slice){snapshot_string(snapshot, values[1]), values[1].length},
                    true);
        matches = pop_matches(L, snapshot, objects, values[2]);
        break;
    case N_MODULE:
        matches = modules_push_loaded(L, snapshot_string(snapshot, values[0])) &&
                  pop_matches(L, snapshot, objects, values[1]);
        break;
    default: break;
    }
    lua_settop(L, objects - 1);
    return !matches;
}

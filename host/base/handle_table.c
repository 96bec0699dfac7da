#include "host/base/handle_table.h"

#include "host/base/shareable.h"

#include <stdlib.h>

static const char TABLE = 0;   /* its box */
static const char INDEXES = 0; /* handle -> its index in `objects`; weak keys */

/* Roughly the C memory that a handle keeps alive. */
enum { PRESSURE = 128 };

struct handle_table {
    VECTOR(struct shareable *) objects;
    bool awaits_collection;
};

static struct handle_table *find_table(lua_State *L) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &TABLE);
    struct handle_table *table = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return table;
}

static void release_all(struct handle_table *table) {
    for (uint32_t i = 0; i < table->objects.count; i++)
        if (table->objects.items[i]) shareable_release(table->objects.items[i]);
    free(table->objects.items);
}

static int close_table(lua_State *L) {
    struct handle_table *table = lua_touserdata(L, 1);
    push_registry_table(L, &INDEXES, "k");
    for (lua_pushnil(L); lua_next(L, 2); lua_pop(L, 1)) *(handle_word *)lua_touserdata(L, -2) = 0;
    release_all(table);
    *table = (struct handle_table){0};
    return 0;
}

static void await_collection(lua_State *L, struct handle_table *table);

static int sweep(lua_State *L) {
    struct handle_table *table = find_table(L);
    table->awaits_collection = false;
    uint32_t count = 0, capacity = table->objects.count;
    if (capacity == 0) return 0;
    await_collection(L, table);
    struct shareable **kept = allocate(L, capacity * sizeof(struct shareable *));
    lua_rawgetp(L, LUA_REGISTRYINDEX, &INDEXES);
    for (lua_pushnil(L); lua_next(L, 2); lua_pop(L, 1)) {
        struct shareable **object = &table->objects.items[lua_tointeger(L, -1)];
        kept[count] = *object;
        *object = NULL;
        lua_pushvalue(L, -2);
        lua_pushinteger(L, count++);
        lua_rawset(L, 2);
    }
    release_all(table);
    *table = (struct handle_table){{kept, count, capacity}, true};
    return 0;
}

/* Leaves a piece of garbage, whose finaliser sweeps. */
static void await_collection(lua_State *L, struct handle_table *table) {
    static const struct box_type SWEEPER = {sweep, 0};
    box_new(L, 0, &SWEEPER);
    lua_pop(L, 1);
    table->awaits_collection = true;
}

void handle_table_reserve(lua_State *L) {
    static const struct box_type BOX = {close_table, 0};
    gc_add_pressure(L, PRESSURE);
    if (!find_table(L)) {
        push_registry_table(L, &INDEXES, "k");
        box_new(L, sizeof(struct handle_table), &BOX);
        lua_rawsetp(L, LUA_REGISTRYINDEX, &TABLE);
        lua_pop(L, 1);
    }
    struct handle_table *table = find_table(L);
    if (!table->awaits_collection) await_collection(L, table);
}

void handle_table_add(lua_State *L, int index, struct shareable *object) {
    struct handle_table *table = find_table(L);
    handle_word *word = lua_touserdata(L, index);
    vector_reserve(L, table->objects, 1);
    lua_pushvalue(L, index);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &INDEXES);
    lua_insert(L, -2);
    lua_pushinteger(L, table->objects.count);
    lua_rawset(L, -3);
    lua_pop(L, 1);
    shareable_retain(object);
    table->objects.items[table->objects.count++] = object;
    *word = (handle_word)object;
}

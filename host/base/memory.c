#include "host/base/memory.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

void raise_no_memory(lua_State *L) {
    lua_pushliteral(L, "not enough memory");
    lua_error(L);
    __builtin_unreachable();
}

int raise_out_of_memory(lua_State *L) {
    raise_no_memory(L);
}

void *allocate(lua_State *L, size_t size) {
    void *memory = calloc(1, size ? size : 1);
    if (!memory) raise_no_memory(L);
    return memory;
}

void gc_add_pressure(lua_State *L, size_t bytes) {
    enum { KILOBYTE = 1024, LEAST_STEP = 8 * KILOBYTE };
    static _Thread_local size_t owed;
    if ((owed += bytes) < LEAST_STEP) return;
    int kilobytes = owed / KILOBYTE < INT_MAX ? (int)(owed / KILOBYTE) : INT_MAX;
    owed = 0;
    if (lua_gc(L, LUA_GCISRUNNING) > 0) lua_gc(L, LUA_GCSTEP, kilobytes);
}

void *box_new(lua_State *L, size_t size, const struct box_type *type) {
    enum { FINALISER_PRESSURE = 128 };
    gc_add_pressure(L, size + FINALISER_PRESSURE);
    void *box = memset(lua_newuserdatauv(L, size, type->user_values), 0, size);
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, type) == LUA_TNIL) {
        lua_pop(L, 1);
        lua_createtable(L, 0, 2);
        const luaL_Reg events[] = {{"__gc", type->free}, {"__close", type->free}, {NULL, NULL}};
        luaL_setfuncs(L, events, 0);
        lua_pushvalue(L, -1);
        lua_rawsetp(L, LUA_REGISTRYINDEX, type);
    }
    lua_setmetatable(L, -2);
    return box;
}

void *box_scoped(lua_State *L, size_t size, const struct box_type *type) {
    void *box = box_new(L, size, type);
    lua_toclose(L, -1);
    return box;
}

void box_unwind(lua_State *L, int top) {
    lua_checkstack(L, 2 * LUA_MINSTACK);
    lua_settop(L, top);
}

void push_registry_table(lua_State *L, const void *key, const char *mode) {
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, key) != LUA_TNIL) return;
    lua_pop(L, 1);
    lua_newtable(L);
    if (mode) {
        lua_createtable(L, 0, 1);
        lua_pushstring(L, mode);
        lua_setfield(L, -2, "__mode");
        lua_setmetatable(L, -2);
    }
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, key);
}

void set_weak_field(lua_State *L, const void *key, int index) {
    index = lua_absindex(L, index);
    push_registry_table(L, key, "k");
    lua_pushvalue(L, index);
    lua_rotate(L, -3, -1);
    lua_rawset(L, -3);
    lua_pop(L, 1);
}

void sweep_if_due(lua_State *L, int table, lua_Integer (*sweep)(lua_State *L, int table)) {
    lua_rawgeti(L, table, 1);
    lua_Integer credit = lua_tointeger(L, -1) - 1;
    lua_pop(L, 1);
    lua_pushinteger(L, credit < 0 ? sweep(L, table) / 2 : credit);
    lua_rawseti(L, table, 1);
}

void *vector_grow(lua_State *L, void *items, uint32_t *capacity, size_t needed, size_t size) {
    size_t grown = needed + needed / 2 + 8;
    if (grown > INT32_MAX || !(items = realloc(items, grown * size))) raise_no_memory(L);
    *capacity = (uint32_t)grown;
    return items;
}

#include "base/shareable.h"

static const char HANDLES = 0;   /* object -> handle, weak */
static const char IS_HANDLE = 0; /* in each handle's metatable: true, or a borrowed one's type */

static int collect(lua_State *L) {
    struct shareable **handle = lua_touserdata(L, 1);
    if (*handle) shareable_release(*handle);
    *handle = NULL;
    return 0;
}

static int equal(lua_State *L) {
    lua_pushboolean(L, shareable_test(L, 1) == shareable_test(L, 2));
    return 1;
}

static void push_new_metatable(lua_State *L, const struct shareable_type *type) {
    lua_newtable(L);
    lua_pushcfunction(L, equal);
    lua_setfield(L, -2, "__eq");
    if (type->metamethods) luaL_setfuncs(L, type->metamethods, 0);
    if (type->methods) {
        lua_newtable(L);
        luaL_setfuncs(L, type->methods, 0);
        lua_setfield(L, -2, "__index");
    }
    lua_pushstring(L, type->name);
    lua_setfield(L, -2, "__name");
}

static void push_metatable(lua_State *L, const struct shareable_type *type) {
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, type) != LUA_TNIL) return;
    lua_pop(L, 1);
    push_new_metatable(L, type);
    lua_pushcfunction(L, collect);
    lua_setfield(L, -2, "__gc");
    lua_pushboolean(L, true);
    lua_rawsetp(L, -2, &IS_HANDLE);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, type);
}

void shareable_push_borrowed_metatable(lua_State *L, const struct shareable_type *type) {
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &type->resolve) != LUA_TNIL) return;
    lua_pop(L, 1);
    push_new_metatable(L, type);
    lua_pushlightuserdata(L, (void *)type);
    lua_rawsetp(L, -2, &IS_HANDLE);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &type->resolve);
}

struct shareable **shareable_new_handle(lua_State *L, const struct shareable_type *type) {
    struct shareable **handle = lua_newuserdatauv(L, sizeof(void *), type->user_values);
    *handle = NULL;
    push_metatable(L, type);
    lua_setmetatable(L, -2);
    return handle;
}

void *shareable_new(lua_State *L, const struct shareable_type *type, size_t size) {
    struct shareable **handle = shareable_new_handle(L, type);
    *handle = allocate(L, size);
    (*handle)->type = type;
    atomic_init(&(*handle)->references, 1);
    return *handle;
}

void shareable_remember(lua_State *L, int index) {
    index = lua_absindex(L, index);
    const struct shareable *object = shareable_test(L, index);
    push_registry_table(L, &HANDLES, "v");
    lua_pushvalue(L, index);
    lua_rawsetp(L, -2, object);
    lua_pop(L, 1);
}

bool shareable_push_known(lua_State *L, const struct shareable *object) {
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &HANDLES) != LUA_TNIL) {
        bool known = lua_rawgetp(L, -1, object) != LUA_TNIL;
        lua_remove(L, -2);
        if (known) return true;
    }
    lua_pop(L, 1);
    return false;
}

void shareable_push(lua_State *L, struct shareable *object) {
    if (shareable_push_known(L, object)) return;
    *shareable_new_handle(L, object->type) = object;
    shareable_retain(object);
    shareable_remember(L, -1);
}

struct shareable *shareable_test(lua_State *L, int index) {
    if (lua_type(L, index) != LUA_TUSERDATA || !lua_getmetatable(L, index)) return NULL;
    bool is_handle = lua_rawgetp(L, -1, &IS_HANDLE) != LUA_TNIL;
    const struct shareable_type *borrowed = lua_touserdata(L, -1);
    lua_pop(L, 2);
    if (borrowed) return borrowed->resolve(L, index);
    return is_handle ? *(struct shareable **)lua_touserdata(L, index) : NULL;
}

void *shareable_check(lua_State *L, int index, const struct shareable_type *type) {
    struct shareable *object = shareable_test(L, index);
    luaL_argexpected(L, object && object->type == type, index, type->name);
    return object;
}

struct shareable *shareable_of_closure(lua_State *L, int index) {
    if (!lua_iscfunction(L, index) || !lua_getupvalue(L, index, 1)) return NULL;
    struct shareable *object = shareable_test(L, -1);
    lua_pop(L, 1);
    return object;
}

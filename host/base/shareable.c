#include "host/base/shareable.h"

#include "host/base/handle_table.h"

#include <stdlib.h>

static const char HANDLES = 0; /* object -> handle, weak */

/* Every call of a method reads these from the metatable, and a list is the quickest. */
enum { META_MARK = 1, META_TYPE };
static const char MARK = 0;

static int equal(lua_State *L) {
    const struct shareable *first = shareable_test(L, 1);
    lua_pushboolean(L, first && first == shareable_test(L, 2));
    return 1;
}

void shareable_push_metatable(lua_State *L, const struct shareable_type *type) {
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, type) != LUA_TNIL) return;
    lua_pop(L, 1);
    lua_createtable(L, META_TYPE, 0);
    lua_pushlightuserdata(L, (void *)&MARK);
    lua_rawseti(L, -2, META_MARK);
    lua_pushlightuserdata(L, (void *)type);
    lua_rawseti(L, -2, META_TYPE);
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
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, type);
}

static void push_empty_handle(lua_State *L, const struct shareable_type *type) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    handle_table_reserve(L);
    *(handle_word *)lua_newuserdatauv(L, sizeof(handle_word), type->user_values) = 0;
    shareable_push_metatable(L, type);
    lua_setmetatable(L, -2);
}

void shareable_push_new(lua_State *L, struct shareable *object) {
    push_empty_handle(L, object->type);
    handle_table_add(L, -1, object);
}

static int free_box(lua_State *L) {
    void **memory = lua_touserdata(L, 1);
    free(*memory);
    *memory = NULL;
    return 0;
}

void *shareable_new(lua_State *L, const struct shareable_type *type, size_t size) {
    static const struct box_type BOX = {free_box, 0};
    push_empty_handle(L, type);
    struct shareable **box = box_new(L, sizeof(void *), &BOX), *object = *box = allocate(L, size);
    object->type = type;
    handle_table_add(L, -2, object);
    *box = NULL;
    lua_pop(L, 1);
    return object;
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
    if (!object->type->push_kept || !object->type->push_kept(L, object))
        shareable_push_new(L, object);
    shareable_remember(L, -1);
}

handle_word *shareable_handle(lua_State *L, int index) {
    if (lua_type(L, index) != LUA_TUSERDATA || !lua_getmetatable(L, index)) return NULL;
    lua_rawgeti(L, -1, META_MARK);
    bool is_marked = lua_touserdata(L, -1) == &MARK;
    lua_pop(L, 2);
    return is_marked ? lua_touserdata(L, index) : NULL;
}

struct shareable *shareable_test(lua_State *L, int index) {
    const handle_word *handle = shareable_handle(L, index);
    if (handle && *handle & HANDLE_SUMMARY) {
        lua_getmetatable(L, index);
        lua_rawgeti(L, -1, META_TYPE);
        const struct shareable_type *type = lua_touserdata(L, -1);
        lua_pop(L, 2);
        type->restore(L, lua_absindex(L, index));
    }
    return handle ? handle_object(*handle) : NULL;
}

void *shareable_check(lua_State *L, int index, const struct shareable_type *type) {
    struct shareable *object = shareable_test(L, index);
    if (!object && shareable_handle(L, index))
        luaL_error(L, "sched cannot be used while its Lua state is closing");
    luaL_argexpected(L, object && object->type == type, index, type->name);
    return object;
}

void shareable_bind(lua_State *L, lua_CFunction function, enum call_trait trait) {
    lua_pushinteger(L, trait);
    lua_pushcclosure(L, function, 2);
}

/* An application's own closure may hold a handle too, with anything or nothing after it. */
struct shareable *shareable_of_closure(lua_State *L, int index, enum call_trait *trait) {
    index = lua_absindex(L, index);
    if (!lua_iscfunction(L, index) || !lua_getupvalue(L, index, 2)) return NULL;
    lua_getupvalue(L, index, 1);
    struct shareable *object = lua_isinteger(L, -2) ? shareable_test(L, -1) : NULL;
    if (object && trait) *trait = (enum call_trait)lua_tointeger(L, -2);
    lua_pop(L, 2);
    return object;
}

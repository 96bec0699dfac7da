#include "host/base/shareable.h"

static const char HANDLES = 0; /* object -> handle, weak */

/* Every call of a method reads these from the metatable, and a list is the quickest. */
enum { META_MARK = 1, META_OWNER };
static const char MARK = 0;

static int collect(lua_State *L) {
    struct shareable **handle = lua_touserdata(L, 1);
    if (*handle) shareable_release(*handle);
    *handle = NULL;
    return 0;
}

static int equal(lua_State *L) {
    const struct shareable *first = shareable_test(L, 1);
    lua_pushboolean(L, first && first == shareable_test(L, 2));
    return 1;
}

static void push_new_metatable(lua_State *L, const struct shareable_type *type) {
    lua_createtable(L, META_OWNER, 0);
    lua_pushlightuserdata(L, (void *)&MARK);
    lua_rawseti(L, -2, META_MARK);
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
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, type);
}

static struct shareable *resolve_nothing(struct handle_owner *handle_owner, lua_State *L,
                                         int index) {
    (void)handle_owner, (void)L, (void)index;
    return NULL;
}

void shareable_push_owned_metatable(lua_State *L, const struct shareable_type *type,
                                    struct handle_owner *handle_owner) {
    push_new_metatable(L, type);
    lua_pushlightuserdata(L, handle_owner);
    lua_rawseti(L, -2, META_OWNER);
}

void shareable_disown(lua_State *L) {
    static const struct handle_owner NOBODY = {resolve_nothing};
    lua_pushlightuserdata(L, (void *)&NOBODY);
    lua_rawseti(L, -2, META_OWNER);
    lua_pop(L, 1);
}

struct shareable **shareable_new_handle(lua_State *L, const struct shareable_type *type) {
    gc_add_pressure(L, FINALISER_PRESSURE);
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

/* Pushes the metatable and its mark, if the value is a handle. */
static bool push_mark(lua_State *L, int index) {
    if (lua_type(L, index) != LUA_TUSERDATA || !lua_getmetatable(L, index)) return false;
    lua_rawgeti(L, -1, META_MARK);
    if (lua_touserdata(L, -1) == &MARK) return true;
    lua_pop(L, 2);
    return false;
}

bool shareable_was_handle(lua_State *L, int index) {
    bool marked = push_mark(L, index);
    if (marked) lua_pop(L, 2);
    return marked;
}

struct shareable *shareable_test(lua_State *L, int index) {
    if (!push_mark(L, index)) return NULL;
    struct handle_owner *handle_owner =
        lua_rawgeti(L, -2, META_OWNER) ? lua_touserdata(L, -1) : NULL;
    lua_pop(L, 3);
    return handle_owner ? handle_owner->resolve(handle_owner, L, index)
                        : *(struct shareable **)lua_touserdata(L, index);
}

void *shareable_check(lua_State *L, int index, const struct shareable_type *type) {
    struct shareable *object = shareable_test(L, index);
    luaL_argcheck(L, object || !shareable_was_handle(L, index), index,
                  "it has been let go, since only an object being finalised held it");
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

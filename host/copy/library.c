#include "host/copy/library.h"

#include "host/bytecode/lua_internals.h"
#include "host/copy/library_catalog.h"

#include <lualib.h>
#include <string.h>

static const char PRISTINE = 0; /* the box that holds the private state */
static const char EXPECTED = 0; /* library table -> its fields as the library made them; weak */
static const char UNCHANGED =
    0;                 /* library table -> its nested keys, and at 0 its fingerprint; weak */
static char UNMATCHED; /* in place of a field whose original this state has lost */

void library_refresh(lua_State *L) {
    catalog_refresh(L);
}

/* ---- Following names ---- */

bool library_push_module(lua_State *L, const char *name) {
    const char *module = lua_pushlstring(L, name, strcspn(name, ":"));
    if (strcmp(module, LUA_GNAME) == 0) {
        lua_pop(L, 1);
        return false;
    }
    if (strcmp(module, STRING_METATABLE) == 0) {
        if (!lua_getmetatable(L, -1)) lua_pushnil(L);
    } else {
        lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
        if (lua_getfield(L, -1, module) == LUA_TNIL) {
            lua_getglobal(L, "require");
            lua_pushstring(L, module);
            lua_call(L, 1, 1);
            lua_remove(L, -2);
        }
        lua_remove(L, -2);
    }
    lua_remove(L, -2);
    return true;
}

static void follow(lua_State *L, const char *name) {
    if (!library_push_module(L, name)) lua_pushglobaltable(L);
    for (const char *step = strchr(name, ':'); step; step = strchr(step, ':')) {
        step++;
        catalog_step(L, step, strcspn(step, ":"));
    }
}

void library_push(lua_State *L, const char *name) {
    follow(L, name);
    if (lua_isnil(L, -1)) luaL_error(L, "the library value '%s' is missing here", name);
}

/* ---- The private state. Only protected calls there may allocate. ---- */

static int close_pristine(lua_State *L) {
    lua_State **box = lua_touserdata(L, 1);
    if (*box) lua_close(*box);
    *box = NULL;
    return 0;
}

static const struct box_type PRISTINE_BOX = {close_pristine, 0};

static int open_pristine(lua_State *pristine) {
    luaL_openlibs(pristine);
    /* A library that requires us must not start a second host. */
    lua_getfield(pristine, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_newtable(pristine);
    lua_setfield(pristine, -2, "sched");
    return 0;
}

static lua_State *pristine_state(lua_State *L) {
    lua_State **box = lua_rawgetp(L, LUA_REGISTRYINDEX, &PRISTINE) ? lua_touserdata(L, -1) : NULL;
    lua_pop(L, 1);
    if (!box) {
        box = box_new(L, sizeof(void *), &PRISTINE_BOX);
        if (!(*box = luaL_newstate())) raise_no_memory(L);
        lua_pushcfunction(*box, open_pristine);
        if (lua_pcall(*box, 0, 0, 0) != LUA_OK) raise_no_memory(L);
        lua_rawsetp(L, LUA_REGISTRYINDEX, &PRISTINE);
    }
    if (!*box) luaL_error(L, "the Lua state is closing");
    if (!lua_checkstack(*box, LUA_MINSTACK)) raise_no_memory(L);
    return *box;
}

struct lookup {
    const char *name, *path, *cpath;
};

static int follow_pristine(lua_State *pristine) {
    const struct lookup *lookup = lua_touserdata(pristine, 1);
    library_set_search_paths(pristine, lookup->path, lookup->cpath);
    follow(pristine, lookup->name);
    return 1;
}

/* Pushes what the name means onto the private state's stack: nil if it means nothing there. */
static lua_State *push_pristine(lua_State *L, const char *name) {
    lua_State *pristine = pristine_state(L);
    library_push_search_paths(L);
    struct lookup lookup = {name, lua_tostring(L, -2), lua_tostring(L, -1)};
    lua_pushcfunction(pristine, follow_pristine);
    lua_pushlightuserdata(pristine, &lookup);
    int status = lua_pcall(pristine, 1, 1, 0);
    lua_pop(L, 2);
    if (status == LUA_OK) return pristine;
    lua_pop(pristine, 1);
    if (status == LUA_ERRMEM) raise_no_memory(L);
    lua_pushnil(pristine);
    return pristine;
}

void library_push_default_files(lua_State *L) {
    lua_getfield(L, LUA_REGISTRYINDEX, "_IO_input");
    lua_getfield(L, LUA_REGISTRYINDEX, "_IO_output");
}

void library_push_search_paths(lua_State *L) {
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    catalog_step(L, "package", strlen("package"));
    lua_pushvalue(L, -1);
    catalog_step(L, "cpath", strlen("cpath"));
    lua_insert(L, -2);
    catalog_step(L, "path", strlen("path"));
    lua_insert(L, -2);
}

void library_set_search_paths(lua_State *L, const char *path, const char *cpath) {
    library_push(L, "package");
    lua_pushstring(L, path);
    lua_setfield(L, -2, "path");
    lua_pushstring(L, cpath);
    lua_setfield(L, -2, "cpath");
    lua_pop(L, 1);
}

/* ---- Checking names ---- */

static bool same_definition(lua_State *L, int index, lua_State *pristine) {
    lua_Debug ours, theirs;
    lua_pushvalue(L, index);
    lua_getinfo(L, ">S", &ours);
    lua_pushvalue(pristine, -1);
    lua_getinfo(pristine, ">S", &theirs);
    return ours.linedefined == theirs.linedefined && strcmp(ours.source, theirs.source) == 0;
}

/* Whether the value at `index` could be this state's version of the private state's top value. */
static bool is_like(lua_State *L, int index, lua_State *pristine) {
    if (lua_type(L, index) != lua_type(pristine, -1)) return false;
    if (lua_tocfunction(L, index) != lua_tocfunction(pristine, -1)) return false;
    if (lua_isfunction(L, index)) return same_definition(L, index, pristine);
    if (lua_rawlen(L, index) != lua_rawlen(pristine, -1) && !lua_istable(L, index)) return false;
    const luaL_Stream *stream = luaL_testudata(L, index, LUA_FILEHANDLE);
    if (stream) return stream->f == ((luaL_Stream *)lua_touserdata(pristine, -1))->f;
    return !lua_isthread(L, index);
}

/* Finds a C function by its address: the base library's, or one that the script has displaced
 * from its table but still holds. */
static bool push_name_by_address(lua_State *L, int index, bool standard_only) {
    if (!lua_iscfunction(L, index)) return false;
    bool has_upvalues = lua_getupvalue(L, index, 1) != NULL;
    if (has_upvalues) lua_pop(L, 1);
    lua_State *pristine = push_pristine(L, "package:loaded");
    int loaded = lua_gettop(pristine);
    const char *module = NULL, *key = NULL;
    for (lua_pushnil(pristine); !key && lua_next(pristine, loaded);
         lua_settop(pristine, loaded + 1)) {
        if (lua_type(pristine, -2) != LUA_TSTRING || !lua_istable(pristine, -1)) continue;
        module = lua_tostring(pristine, -2);
        /* Upvalues make a C function one of many, as with cjson.new; but `require` has one. */
        if (strcmp(module, LUA_GNAME) != 0 &&
            (has_upvalues || (standard_only && !catalog_is_standard(module))))
            continue;
        for (lua_pushnil(pristine); !key && lua_next(pristine, loaded + 2); lua_pop(pristine, 1))
            if (lua_tocfunction(pristine, -1) == lua_tocfunction(L, index) &&
                lua_type(pristine, -2) == LUA_TSTRING)
                key = lua_tostring(pristine, -2);
    }
    lua_settop(pristine, loaded - 1);
    if (key) lua_pushfstring(L, "%s:%s", module, key);
    return key;
}

/* Pushes the checked name, or false. `proposal` may be NULL. */
static void push_verdict(lua_State *L, int index, const char *proposal) {
    /* Libraries keep their own references to `load` or `pairs`, but placement goes by the name. */
    if (push_name_by_address(L, index, true)) return;
    if (proposal) {
        lua_State *pristine = push_pristine(L, proposal);
        bool holds = is_like(L, index, pristine);
        lua_pop(pristine, 1);
        if (holds) {
            lua_pushstring(L, proposal);
            return;
        }
    }
    if (!push_name_by_address(L, index, false)) lua_pushboolean(L, false);
}

bool library_push_name(lua_State *L, int index) {
    index = lua_absindex(L, index);
    catalog_push(L);
    lua_pushvalue(L, index);
    int type = lua_rawget(L, -2);
    const char *name = type == LUA_TSTRING ? lua_tostring(L, -1) : NULL;
    if (name ? name[0] == PROPOSED : type == LUA_TNIL && lua_iscfunction(L, index)) {
        luaL_checkstack(L, LUA_MINSTACK, NULL);
        push_verdict(L, index, name ? name + 1 : NULL);
        lua_replace(L, -2);
        lua_pushvalue(L, index);
        lua_pushvalue(L, -2);
        lua_rawset(L, -4);
    }
    lua_remove(L, -2);
    if (lua_toboolean(L, -1)) return true;
    lua_pop(L, 1);
    return false;
}

bool library_holds(lua_State *L, int index) {
    bool named = is_object(lua_type(L, index)) && library_push_name(L, index);
    if (named) lua_pop(L, 1);
    return named;
}

void library_adopt(lua_State *L, int index, const char *name) {
    index = lua_absindex(L, index);
    catalog_push(L);
    lua_pushvalue(L, index);
    lua_pushstring(L, name);
    lua_rawset(L, -3);
    lua_pop(L, 1);
}

void library_adopt_module(lua_State *L, int index, const char *name) {
    index = lua_absindex(L, index);
    library_adopt(L, index, name);
    lua_newtable(L);
    for (lua_pushnil(L); lua_next(L, index);) {
        const char *key = lua_tostring(L, -2);
        if (lua_isfunction(L, -1)) {
            library_adopt(L, -2, lua_pushfstring(L, "%s:%s", name, key));
            lua_pop(L, 1);
        }
        lua_setfield(L, -3, key);
    }
    set_weak_field(L, &EXPECTED, index);
}

/* ---- What the script has changed ---- */

/* False for an object, which cannot be pushed. */
static bool push_scalar_from(lua_State *L, lua_State *from, int index) {
    size_t length;
    switch (lua_type(from, index)) {
    case LUA_TBOOLEAN: lua_pushboolean(L, lua_toboolean(from, index)); return true;
    case LUA_TLIGHTUSERDATA: lua_pushlightuserdata(L, lua_touserdata(from, index)); return true;
    case LUA_TNUMBER:
        if (lua_isinteger(from, index))
            lua_pushinteger(L, lua_tointeger(from, index));
        else
            lua_pushnumber(L, lua_tonumber(from, index));
        return true;
    case LUA_TSTRING: {
        const char *bytes = lua_tolstring(from, index, &length);
        lua_pushlstring(L, bytes, length);
        return true;
    }
    default: return false;
    }
}

/* Whether the value on top is this state's version of that object in the private state. */
static bool stands_for(lua_State *L, const void *original) {
    if (!is_object(lua_type(L, -1)) || !library_push_name(L, -1)) return false;
    lua_State *pristine = push_pristine(L, lua_tostring(L, -1));
    bool same = lua_topointer(pristine, -1) == original;
    lua_pop(pristine, 1);
    lua_pop(L, 1);
    return same;
}

static void push_original_fields(lua_State *L, int table) {
    lua_newtable(L);
    library_push_name(L, table);
    lua_State *pristine = push_pristine(L, lua_tostring(L, -1));
    lua_pop(L, 1);
    int original = lua_gettop(pristine);
    for (lua_pushnil(pristine); lua_istable(pristine, original) && lua_next(pristine, original);
         lua_pop(pristine, 1)) {
        if (!push_scalar_from(L, pristine, -2)) continue;
        if (!push_scalar_from(L, pristine, -1)) {
            lua_pushvalue(L, -1);
            lua_rawget(L, table);
            if (!stands_for(L, lua_topointer(pristine, -1))) {
                lua_pop(L, 1);
                lua_pushlightuserdata(L, &UNMATCHED);
            }
        }
        lua_rawset(L, -3);
    }
    lua_settop(pristine, original - 1);
}

static void push_expected(lua_State *L, int table) {
    push_registry_table(L, &EXPECTED, "k");
    lua_pushvalue(L, table);
    if (lua_rawget(L, -2) == LUA_TNIL) {
        lua_pop(L, 1);
        push_original_fields(L, table);
        lua_pushvalue(L, table);
        lua_pushvalue(L, -2);
        lua_rawset(L, -4);
    }
    lua_remove(L, -2);
}

/* True if no field has changed; the table at `nested` then lists the keys that it has visited. */
static bool compare_fields(lua_State *L, int index, int nested, library_visit_fn *visit,
                           void *context) {
    push_expected(L, index);
    int expected = lua_gettop(L);
    bool clean = true;
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        lua_pushvalue(L, -2);
        lua_rawget(L, expected);
        bool unchanged = lua_rawequal(L, -1, -2);
        lua_pop(L, 1);
        clean &= unchanged;
        if (unchanged && !lua_istable(L, -1)) continue;
        lua_pushvalue(L, -2);
        lua_rawseti(L, nested, (lua_Integer)lua_rawlen(L, nested) + 1);
        visit(L, unchanged ? FIELD_NESTED : FIELD_CHANGED, context);
    }
    for (lua_pushnil(L); lua_next(L, expected); lua_pop(L, 1)) {
        lua_copy(L, -2, -1);
        if (lua_rawget(L, index) != LUA_TNIL) continue;
        clean = false;
        visit(L, FIELD_CHANGED, context);
    }
    lua_pop(L, 1);
    return clean;
}

/* What an unchanged table holds is kept alive by EXPECTED, so its fingerprint can be trusted. */
void library_inspect(lua_State *L, int index, library_visit_fn *visit, void *context) {
    index = lua_absindex(L, index);
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    int top = lua_gettop(L), unchanged = top + 1, nested = top + 2;
    lua_Integer fingerprint = (lua_Integer)table_fingerprint(L, index);
    push_registry_table(L, &UNCHANGED, "k");
    lua_pushvalue(L, index);
    if (lua_rawget(L, unchanged) != LUA_TNIL && lua_rawgeti(L, nested, 0) &&
        lua_tointeger(L, -1) == fingerprint) {
        for (lua_Integer i = 1; lua_rawgeti(L, nested, i) != LUA_TNIL; i++, lua_pop(L, 2)) {
            lua_pushvalue(L, -1);
            lua_rawget(L, index);
            visit(L, FIELD_NESTED, context);
        }
    } else {
        lua_settop(L, unchanged);
        lua_newtable(L);
        if (compare_fields(L, index, nested, visit, context) && fingerprint) {
            lua_pushinteger(L, fingerprint);
            lua_rawseti(L, nested, 0);
            set_weak_field(L, &UNCHANGED, index);
        }
    }
    lua_settop(L, top);
}

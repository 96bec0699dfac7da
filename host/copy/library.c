#include "host/copy/library.h"

#include "core/base/hash.h"
#include "host/bytecode/lua_internals.h"
#include "host/copy/modules.h"

#include <lualib.h>

/* Pseudo-modules, whose tables are the metatables of strings and of files. */
#define STRINGS "@strings"
#define FILES "@files"

static const char NAMES = 0;       /* value, or a C function's address -> name; weak keys */
static const char SEEN = 0;        /* module name -> module, weak values */
static const char FINGERPRINT = 0; /* of the modules, at the last refresh */
static const char VOUCHED = 0;     /* a list of module names */
static const char HOME_ONLY = 0;   /* a set of module names */

/* ---- Names ---- */

static const void *address_of(lua_CFunction function) {
    return (const void *)(uintptr_t)function; // NOLINT(performance-no-int-to-ptr)
}

const char *library_name(lua_State *L, int index) {
    index = lua_absindex(L, index);
    int top = lua_gettop(L);
    push_registry_table(L, &NAMES, "k");
    lua_pushvalue(L, index);
    if (lua_rawget(L, top + 1) == LUA_TNIL && lua_iscfunction(L, index))
        lua_rawgetp(L, top + 1, address_of(lua_tocfunction(L, index)));
    const char *name = is_object(lua_type(L, index)) ? lua_tostring(L, -1) : NULL;
    lua_settop(L, top);
    return name;
}

static bool has_sign(const char *name) {
    return *name == LIBRARY_VOUCHED || *name == LIBRARY_UNKNOWN || *name == LIBRARY_BY_VALUE;
}

bool library_holds(lua_State *L, int index) {
    const char *name = library_name(L, index);
    return name && !has_sign(name);
}

const struct behaviour *library_behaviour(const char *name) {
    if (*name == LIBRARY_BY_VALUE) name++;
    const char *colon = strchr(name, ':');
    if (!colon) return NULL;
    return known_function((struct slice){name, (size_t)(colon - name)},
                          (struct slice){colon + 1, strlen(colon + 1)});
}

void library_adopt(lua_State *L, int index, const char *name) {
    index = lua_absindex(L, index);
    lua_pushstring(L, name);
    set_weak_field(L, &NAMES, index);
}

static void name_by_address(lua_State *L, lua_CFunction function, const char *name) {
    push_registry_table(L, &NAMES, "k");
    lua_pushstring(L, name);
    lua_rawsetp(L, -2, address_of(function));
    lua_pop(L, 1);
}

static void push_module(lua_State *L, const char *module) {
    if (strcmp(module, STRINGS) == 0) {
        modules_push_own_strings(L);
    } else if (strcmp(module, FILES) == 0) {
        luaL_getmetatable(L, LUA_FILEHANDLE);
    } else if (!modules_push_loaded(L, module)) {
        lua_getglobal(L, "require");
        lua_pushstring(L, module);
        lua_call(L, 1, 1);
    }
}

/* Replaces the value on top with its field, or nil. Runs no Lua code. */
static void step(lua_State *L, const char *key, size_t length) {
    if (lua_istable(L, -1)) {
        lua_pushlstring(L, key, length);
        lua_rawget(L, -2);
    } else {
        lua_pushnil(L);
    }
    lua_remove(L, -2);
}

void library_push(lua_State *L, const char *name) {
    const char *path = name + has_sign(name);
    push_module(L, lua_pushlstring(L, path, strcspn(path, ":")));
    lua_remove(L, -2);
    for (const char *key = strchr(path, ':'); key++; key = strchr(key, ':'))
        step(L, key, strcspn(key, ":"));
    if (lua_isnil(L, -1)) luaL_error(L, "the library value '%s' is missing here", path);
    if (has_sign(name)) library_adopt(L, -1, name);
}

/* ---- Listed modules. A scratch state shows what they held before the script could change it. */

static int close_scratch(lua_State *L) {
    lua_State **box = lua_touserdata(L, 1);
    if (*box) lua_close(*box);
    *box = NULL;
    return 0;
}

static const struct box_type SCRATCH_BOX = {close_scratch, 0};

/* C functions that are in no module's table, and how to get one. */
static const struct {
    const char *module, *name, *source;
} SAMPLES[] = {
    {LUA_GNAME, "&<ipairs>:next", "return (ipairs {})"},
    {"socket.core", "&<try function>:__call", "return require 'socket.core'.newtry()"},
    {"socket.core", "&<protected function>:__call", "return require 'socket.core'.protect(print)"},
    {"socket.core", "&<empty function>:__call",
     "return select(2, debug.getupvalue(require 'socket.core'.newtry(), 2))"},
};

enum { SAMPLE_COUNT = sizeof SAMPLES / sizeof *SAMPLES };

struct loading {
    const char *module, *path, *cpath;
};

/* In the scratch state, where only protected calls may allocate. Returns the module, and then
 * each sample or nil. */
static int load_afresh(lua_State *scratch) {
    const struct loading *loading = lua_touserdata(scratch, 1);
    if (lua_getglobal(scratch, "require") == LUA_TNIL) luaL_openlibs(scratch);
    modules_set_search_paths(scratch, loading->path, loading->cpath);
    lua_settop(scratch, 1);
    push_module(scratch, loading->module);
    for (size_t i = 0; i < SAMPLE_COUNT; i++) {
        bool applies = strcmp(SAMPLES[i].module, loading->module) == 0;
        if (applies) (void)luaL_dostring(scratch, SAMPLES[i].source);
        lua_settop(scratch, (int)i + 3);
    }
    return 1 + SAMPLE_COUNT;
}

static bool is_defined_alike(lua_State *L, lua_State *scratch) {
    if (!lua_isfunction(L, -1) || lua_tocfunction(L, -1) != lua_tocfunction(scratch, -1))
        return false;
    lua_Debug ours, theirs;
    lua_pushvalue(L, -1);
    lua_getinfo(L, ">S", &ours);
    lua_pushvalue(scratch, -1);
    lua_getinfo(scratch, ">S", &theirs);
    return ours.linedefined == theirs.linedefined && strcmp(ours.source, theirs.source) == 0;
}

/* Each state has its version of one value on top, and its name is below that in `L`. Upvalues make
 * a function one of many, as with cjson.new, so its address does not tell. */
static bool name_function(lua_State *L, lua_State *scratch, const char *name, bool standard) {
    const struct behaviour *behaviour = library_behaviour(name);
    bool has_upvalues = lua_getupvalue(scratch, -1, 1) != NULL;
    if (has_upvalues) lua_pop(scratch, 1);
    lua_CFunction function = lua_tocfunction(scratch, -1);
    bool alike = is_defined_alike(L, scratch);
    if (behaviour &&
        (behaviour->builtin == BUILTIN_NEWTRY || behaviour->builtin == BUILTIN_PROTECT))
        name_by_address(L, function, lua_pushfstring(L, "%c%s", LIBRARY_BY_VALUE, name));
    else if (function && (standard || !has_upvalues))
        name_by_address(L, function, name);
    else if (alike)
        library_adopt(L, -1, name);
    return alike;
}

static bool is_same_stream(lua_State *L, lua_State *scratch) {
    const luaL_Stream *ours = luaL_testudata(L, -1, LUA_FILEHANDLE);
    return ours && lua_rawlen(scratch, -1) == sizeof *ours &&
           ours->f == ((luaL_Stream *)lua_touserdata(scratch, -1))->f;
}

static void name_fields(lua_State *L, lua_State *scratch, const char *prefix, bool standard);

/* C code knows an empty table, such as cjson.array_mt, by its address. */
static void name_nested(lua_State *L, lua_State *scratch, const char *name) {
    lua_pushnil(scratch);
    if (lua_next(scratch, -2)) {
        lua_pop(scratch, 2);
        name_fields(L, scratch, name, false);
    } else {
        library_adopt(L, -2, lua_pushfstring(L, "%c%s", LIBRARY_VOUCHED, name));
    }
}

/* Each state has its version of a table on top. It gets a name too, unless it is a mock. */
static void name_fields(lua_State *L, lua_State *scratch, const char *prefix, bool standard) {
    int table = lua_gettop(L);
    bool alike = false;
    for (lua_pushnil(scratch); lua_next(scratch, -2); lua_pop(scratch, 1), lua_settop(L, table)) {
        if (lua_type(scratch, -2) != LUA_TSTRING) continue;
        const char *key = lua_tostring(scratch, -2);
        const char *name = lua_pushfstring(L, "%s:%s", prefix, key);
        lua_pushvalue(L, table);
        step(L, key, strlen(key));
        if (lua_isfunction(scratch, -1))
            alike |= name_function(L, scratch, name, standard);
        else if (lua_isuserdata(scratch, -1) && is_same_stream(L, scratch))
            library_adopt(L, -1, name);
        else if (lua_istable(scratch, -1) && lua_istable(L, -1) && !standard &&
                 !strchr(prefix, ':'))
            name_nested(L, scratch, name);
    }
    if (alike) library_adopt(L, table, prefix);
}

static bool is_standard(const char *module) {
    static const char *const STANDARD[] = {LUA_GNAME, STRINGS, "coroutine", "debug",
                                           "io",      "math",  "os",        "package",
                                           "string",  "table", "utf8"};
    for (size_t i = 0; i < sizeof STANDARD / sizeof *STANDARD; i++)
        if (strcmp(STANDARD[i], module) == 0) return true;
    return false;
}

/* The module is on top. */
static void name_listed(lua_State *L, lua_State **box, const char *module) {
    if (!*box && !(*box = luaL_newstate())) raise_no_memory(L);
    lua_State *scratch = *box;
    modules_push_search_paths(L);
    struct loading loading = {module, lua_tostring(L, -2), lua_tostring(L, -1)};
    lua_settop(scratch, 0);
    lua_pushcfunction(scratch, load_afresh);
    lua_pushlightuserdata(scratch, &loading);
    int status = lua_pcall(scratch, 1, 1 + SAMPLE_COUNT, 0);
    lua_pop(L, 2);
    if (status == LUA_ERRMEM) raise_no_memory(L);
    if (status != LUA_OK || !lua_istable(scratch, 1)) return;
    for (int i = 0; i < SAMPLE_COUNT; i++)
        if (lua_iscfunction(scratch, i + 2))
            name_by_address(L, lua_tocfunction(scratch, i + 2), SAMPLES[i].name);
    lua_settop(scratch, 1);
    name_fields(L, scratch, module, is_standard(module));
}

/* ---- Other modules ---- */

void library_push_vouched(lua_State *L) {
    lua_newtable(L);
    push_registry_table(L, &VOUCHED, NULL);
    for (lua_Integer i = 1; lua_rawgeti(L, -1, i) != LUA_TNIL; i++) lua_rawseti(L, -3, i);
    lua_pop(L, 2);
}

bool library_is_vouched(lua_State *L, const char *module) {
    bool vouched = false;
    push_registry_table(L, &VOUCHED, NULL);
    for (lua_Integer i = 1; lua_rawgeti(L, -1, i) != LUA_TNIL; i++, lua_pop(L, 1)) {
        size_t length;
        const char *name = lua_tolstring(L, -1, &length);
        vouched |= strncmp(name, module, length) == 0 && (!module[length] || module[length] == '.');
    }
    lua_pop(L, 2);
    return vouched;
}

void library_vouch(lua_State *L, const char *module) {
    if (library_is_vouched(L, module)) return;
    push_registry_table(L, &VOUCHED, NULL);
    lua_pushstring(L, module);
    lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
    lua_pop(L, 1);
    lua_pushnil(L);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &SEEN);
}

/* Whether it has that sign only because its module was vouched for, and no longer is. */
static bool has_lapsed(lua_State *L, const char *name) {
    if (*name != LIBRARY_VOUCHED) return false;
    const char *module = lua_pushlstring(L, name + 1, strcspn(name + 1, ":"));
    bool lapsed = *module != '@' && !is_known_module(module) && !library_is_vouched(L, module);
    lua_pop(L, 1);
    return lapsed;
}

void library_restore_vouched(lua_State *L, int list) {
    lua_pushvalue(L, list);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &VOUCHED);
    lua_pushnil(L);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &SEEN);
    push_registry_table(L, &NAMES, "k");
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        if (!has_lapsed(L, lua_tostring(L, -1))) continue;
        lua_pushvalue(L, -2);
        lua_pushnil(L);
        lua_rawset(L, -5);
    }
    lua_pop(L, 1);
}

/* Of the value on top. A vouched name replaces an unknown one, and a module's a field's. */
static void offer_name(lua_State *L, char sign, const char *module, const char *key) {
    if (sign == LIBRARY_VOUCHED ? !is_object(lua_type(L, -1)) : !lua_iscfunction(L, -1)) return;
    const char *known = library_name(L, -1);
    if (known &&
        (sign != LIBRARY_VOUCHED || (*known != LIBRARY_UNKNOWN && (key || *known != sign))))
        return;
    library_adopt(L, -2, lua_pushfstring(L, key ? "%c%s:%s" : "%c%s", sign, module, key));
    lua_pop(L, 1);
}

/* The module is on top. */
static void name_other(lua_State *L, const char *module) {
    char sign = library_is_vouched(L, module) ? LIBRARY_VOUCHED : LIBRARY_UNKNOWN;
    if (strchr(module, ':') || (library_holds(L, -1) && sign == LIBRARY_UNKNOWN)) return;
    offer_name(L, sign, module, NULL);
    if (!lua_istable(L, -1)) return;
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1))
        if (lua_type(L, -2) == LUA_TSTRING && !strchr(lua_tostring(L, -2), ':'))
            offer_name(L, sign, module, lua_tostring(L, -2));
}

void library_keep_home(lua_State *L, const char *module) {
    push_registry_table(L, &HOME_ONLY, NULL);
    lua_pushboolean(L, true);
    lua_setfield(L, -2, module);
    lua_pop(L, 1);
}

static bool is_listed(lua_State *L, const char *module) {
    push_registry_table(L, &HOME_ONLY, NULL);
    bool is_home_only = lua_getfield(L, -1, module) != LUA_TNIL;
    lua_pop(L, 2);
    return !is_home_only && is_known_module(module);
}

/* ---- Refreshing ---- */

/* Its name and its value are on top. */
static bool is_new_module(lua_State *L, int seen) {
    if (lua_type(L, -2) != LUA_TSTRING || !is_object(lua_type(L, -1))) return false;
    lua_pushvalue(L, -2);
    lua_rawget(L, seen);
    bool is_new = !lua_rawequal(L, -1, -2);
    lua_pop(L, 1);
    return is_new;
}

/* The listed ones go first, since the others may hold their functions too. */
static int name_new_modules(lua_State *L) {
    const int loaded = 1, seen = 2;
    luaL_checkstack(L, 2 * LUA_MINSTACK, NULL);
    lua_State **scratch = box_scoped(L, sizeof *scratch, &SCRATCH_BOX);
    if (lua_getfield(L, seen, LUA_GNAME) == LUA_TNIL) {
        name_by_address(L, modules_require, LUA_GNAME ":require");
        modules_push_own_strings(L);
        name_listed(L, scratch, STRINGS);
        if (luaL_getmetatable(L, LUA_FILEHANDLE) != LUA_TNIL) library_adopt(L, -1, "+" FILES);
    }
    for (int listed = 1; listed >= 0; listed--) {
        for (lua_pushnil(L); lua_next(L, loaded); lua_pop(L, 1)) {
            if (!is_new_module(L, seen)) continue;
            const char *module = lua_tostring(L, -2);
            if (listed != is_listed(L, module)) continue;
            if (listed) name_listed(L, scratch, module);
            if (!listed || library_is_vouched(L, module)) name_other(L, module);
            lua_pushvalue(L, -1);
            lua_setfield(L, seen, module);
        }
    }
    return 0;
}

/* A module that is collected leaves `seen`, so a new one at its address cannot pass for it. */
static lua_Integer fingerprint_modules(lua_State *L, int loaded, int seen) {
    uint64_t modules = table_fingerprint(L, loaded);
    return modules ? (lua_Integer)hash_pair(modules, table_fingerprint(L, seen)) : 0;
}

void library_refresh(lua_State *L) {
    int top = lua_gettop(L), loaded = top + 1, seen = top + 2;
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    push_registry_table(L, &SEEN, "v");
    lua_rawgetp(L, LUA_REGISTRYINDEX, &FINGERPRINT);
    lua_Integer known = lua_tointeger(L, -1);
    if (!known || known != fingerprint_modules(L, loaded, seen)) {
        lua_pushcfunction(L, name_new_modules);
        lua_pushvalue(L, loaded);
        lua_pushvalue(L, seen);
        lua_call(L, 2, 0);
        lua_pushinteger(L, fingerprint_modules(L, loaded, seen));
        lua_rawsetp(L, LUA_REGISTRYINDEX, &FINGERPRINT);
    }
    lua_settop(L, top);
}

#include "host/copy/library_catalog.h"

#include "host/bytecode/code.h"
#include "host/bytecode/lua_internals.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_STEPS = 4 };

static const char NAMES = 0;
static const char SEEN = 0;        /* module name -> module, weak values */
static const char FINGERPRINT = 0; /* of the modules, at the last refresh */

void catalog_push(lua_State *L) {
    push_registry_table(L, &NAMES, "k");
}

void catalog_step(lua_State *L, const char *step, size_t length) {
    bool found = false;
    if (step[0] == '@') {
        found = lua_getmetatable(L, -1);
    } else if (step[0] == '^') {
        found = lua_isfunction(L, -1) && lua_getupvalue(L, -1, (int)strtol(step + 1, NULL, 10));
    } else if ((found = lua_istable(L, -1))) {
        lua_pushlstring(L, step, length);
        lua_rawget(L, -2);
    }
    if (!found) lua_pushnil(L);
    lua_remove(L, -2);
}

/* ---- Which modules are libraries ---- */

bool catalog_is_standard(const char *module) {
    static const char *const STANDARD[] = {"coroutine", "debug",  "io",    "math", "os",
                                           "package",   "string", "table", "utf8", NULL};
    for (const char *const *name = STANDARD; *name; name++)
        if (strcmp(*name, module) == 0) return true;
    return false;
}

/* Leaves the file that `package[field]` finds for the module, or a false value. */
static bool find_file(lua_State *L, int package, const char *field, const char *module) {
    lua_getfield(L, package, "searchpath");
    lua_pushstring(L, module);
    lua_getfield(L, package, field);
    return lua_pcall(L, 2, 1, 0) == LUA_OK && lua_isstring(L, -1);
}

bool catalog_is_installed(lua_State *L, const char *module) {
    if (catalog_is_standard(module)) return true;
    int top = lua_gettop(L), package = top + 2;
    bool installed = false;
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    if (lua_getfield(L, -1, "package") == LUA_TTABLE) {
        /* "a.b" may also come from the C library "a". */
        const char *root = lua_pushlstring(L, module, strcspn(module, "."));
        if (find_file(L, package, "path", module))
            installed = is_installed_path(lua_tostring(L, -1), lua_rawlen(L, -1));
        else
            installed =
                find_file(L, package, "cpath", module) || find_file(L, package, "cpath", root);
    }
    lua_settop(L, top);
    return installed;
}

/* ---- The walk. Breadth first, so that each value gets its shortest name. ---- */

struct walk {
    lua_State *L;
    int names, modules, queue; /* stack indexes; `modules` is the set that no step may enter */
    lua_Integer queued;
};

/* Pops a name, and proposes it for the value below, which stays. */
static void propose(struct walk *walk) {
    lua_State *L = walk->L;
    lua_pushvalue(L, -2);
    lua_insert(L, -2);
    lua_rawset(L, walk->names);
    lua_pushvalue(L, -1);
    lua_rawseti(L, walk->queue, ++walk->queued);
}

static bool is_in(lua_State *L, int table) {
    lua_pushvalue(L, -1);
    bool found = lua_rawget(L, table) != LUA_TNIL;
    lua_pop(L, 1);
    return found;
}

/* Pops a value that is one step from `parent`. */
static void reach(struct walk *walk, const char *parent, const char *step) {
    lua_State *L = walk->L;
    if (is_object(lua_type(L, -1)) && !is_in(L, walk->names) && !is_in(L, walk->modules)) {
        lua_pushfstring(L, "%s:%s", parent, step);
        propose(walk);
    }
    lua_pop(L, 1);
}

static const char *step_for_key(lua_State *L, int index) {
    if (lua_type(L, index) != LUA_TSTRING) return NULL;
    size_t length;
    const char *key = lua_tolstring(L, index, &length);
    return length > 0 && strcspn(key, ":^@") == length ? key : NULL;
}

static void expand(struct walk *walk, int value, const char *name) {
    lua_State *L = walk->L;
    if (lua_istable(L, value)) {
        for (lua_pushnil(L); lua_next(L, value);) {
            const char *step = step_for_key(L, -2);
            if (step)
                reach(walk, name, step);
            else
                lua_pop(L, 1);
        }
    }
    if (lua_getmetatable(L, value)) reach(walk, name, "@");
    if (!lua_isfunction(L, value) || lua_iscfunction(L, value)) return;
    for (int n = 1; lua_getupvalue(L, value, n); n++) {
        char step[16];
        snprintf(step, sizeof step, "^%d", n);
        reach(walk, name, step);
    }
}

static int count_steps(const char *name) {
    int steps = 0;
    for (; (name = strchr(name, ':')); name++) steps++;
    return steps;
}

static void add_module(struct walk *walk, const char *module) {
    if (is_in(walk->L, walk->names)) {
        /* Loaded under a second name, or found inside another module; keep a checked name.
         * Otherwise the shorter wins: "a" may set up the table that it gets from "a.core". */
        lua_pushvalue(walk->L, -1);
        lua_rawget(walk->L, walk->names);
        const char *known = lua_tostring(walk->L, -1);
        bool keep = known && (known[0] != PROPOSED ||
                              (!strchr(known, ':') && strlen(known + 1) <= strlen(module)));
        lua_pop(walk->L, 1);
        if (keep) return;
    }
    lua_pushfstring(walk->L, "%c%s", PROPOSED, module);
    propose(walk);
}

static bool is_new_module(lua_State *L, int seen) {
    if (lua_type(L, -2) != LUA_TSTRING || !is_object(lua_type(L, -1))) return false;
    lua_pushvalue(L, -2);
    lua_rawget(L, seen);
    bool is_new = !lua_rawequal(L, -1, -2);
    lua_pop(L, 1);
    return is_new;
}

static void fence(struct walk *walk, int index) {
    lua_pushvalue(walk->L, index);
    lua_pushboolean(walk->L, true);
    lua_rawset(walk->L, walk->modules);
}

static void add_new_modules(lua_State *L, int loaded, int seen) {
    catalog_push(L);
    lua_newtable(L);
    lua_newtable(L);
    struct walk walk = {L, lua_absindex(L, -3), lua_absindex(L, -2), lua_absindex(L, -1), 0};
    fence(&walk, loaded);
    lua_pushglobaltable(L);
    fence(&walk, -1);
    int globals = lua_gettop(L);

    for (lua_pushnil(L); lua_next(L, loaded); lua_pop(L, 1)) {
        if (is_object(lua_type(L, -1))) fence(&walk, -1);
        if (!is_new_module(L, seen)) continue;
        const char *module = lua_tostring(L, -2);
        if (!lua_rawequal(L, -1, globals) && !strchr(module, ':') &&
            catalog_is_installed(L, module))
            add_module(&walk, module);
        lua_pushvalue(L, -1);
        lua_setfield(L, seen, module);
    }
    lua_pushliteral(L, "");
    if (lua_getmetatable(L, -1)) add_module(&walk, STRING_METATABLE);

    for (lua_Integer next = 1; next <= walk.queued; next++) {
        lua_rawgeti(L, walk.queue, next);
        lua_pushvalue(L, -1);
        lua_rawget(L, walk.names);
        const char *name = lua_tostring(L, -1);
        if (count_steps(name) < MAX_STEPS) expand(&walk, lua_absindex(L, -2), name);
        lua_pop(L, 2);
    }
}

/* A module that is collected leaves `seen`, so a new one at its address cannot pass for it. */
static lua_Integer fingerprint_modules(lua_State *L, int loaded, int seen) {
    uint64_t modules = table_fingerprint(L, loaded);
    return modules ? (lua_Integer)hash_pair(modules, table_fingerprint(L, seen)) : 0;
}

void catalog_refresh(lua_State *L) {
    int top = lua_gettop(L), loaded = top + 1, seen = top + 2;
    luaL_checkstack(L, 24, NULL);
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    push_registry_table(L, &SEEN, "v");
    lua_rawgetp(L, LUA_REGISTRYINDEX, &FINGERPRINT);
    lua_Integer known = lua_tointeger(L, -1);
    if (!known || known != fingerprint_modules(L, loaded, seen)) {
        add_new_modules(L, loaded, seen);
        lua_pushinteger(L, fingerprint_modules(L, loaded, seen));
        lua_rawsetp(L, LUA_REGISTRYINDEX, &FINGERPRINT);
    }
    lua_settop(L, top);
}

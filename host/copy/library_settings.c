#include "host/copy/library_settings.h"

#include "host/copy/library.h"
#include "host/copy/modules.h"

static const char LAST_SEEN = 0;     /* a struct generator */
static const char JSON_DEFAULTS = 0; /* a getter's name -> what it returns on a new converter */

static bool is_redirected(lua_State *L) {
    lua_getfield(L, LUA_REGISTRYINDEX, "_IO_input");
    lua_getfield(L, LUA_REGISTRYINDEX, "_IO_output");
    const char *input = library_name(L, -2), *output = library_name(L, -1);
    return !input || !output || strcmp(input, "io:stdin") != 0 || strcmp(output, "io:stdout") != 0;
}

/* ---- math.random. Seeding leaves no record, but xoshiro256** can be run backwards to its seed.
 * Lua starts from {seed, 0xff, second seed, 0}, and its own second seed is the state's address. */

struct generator {
    uint64_t words[4];
    bool seeded;
};

enum { SEED_MARK = 0xff, MAX_STEPS = 1 << 27 };

static void step_back(uint64_t *words) {
    uint64_t last = words[3] >> 45 | words[3] << 19, mixed = words[1] ^ words[2];
    uint64_t second = mixed ^ mixed << 17 ^ mixed << 34 ^ mixed << 51;
    words[0] ^= last;
    words[2] = words[1] ^ second ^ words[0];
    words[1] = second;
    words[3] = last ^ second;
}

/* Goes back no further than the last look, so it costs less than the numbers drawn since. */
static bool was_seeded(lua_State *L, struct generator now, const struct generator *last) {
    lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
    for (int steps = 0; steps < MAX_STEPS; steps++, step_back(now.words)) {
        if (memcmp(now.words, last->words, sizeof now.words) == 0) return last->seeded;
        if (now.words[1] == SEED_MARK && now.words[3] == 0)
            return now.words[2] != (uintptr_t)lua_tothread(L, -1);
    }
    return true;
}

static bool push_generator(lua_State *L, const char *function) {
    return modules_push_loaded(L, "math") && lua_istable(L, -1) && lua_getfield(L, -1, function) &&
           library_holds(L, -1) && lua_getupvalue(L, -1, 1) &&
           lua_rawlen(L, -1) == sizeof(uint64_t[4]);
}

static bool is_seeded(lua_State *L) {
    if (!push_generator(L, "randomseed") && !push_generator(L, "random")) return true;
    struct generator now = {0};
    memcpy(now.words, lua_touserdata(L, -1), sizeof now.words);
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &LAST_SEEN) == LUA_TNIL) {
        *(struct generator *)lua_newuserdatauv(L, sizeof now, 0) = (struct generator){0};
        lua_pushvalue(L, -1);
        lua_rawsetp(L, LUA_REGISTRYINDEX, &LAST_SEEN);
    }
    struct generator *last = lua_touserdata(L, -1);
    now.seeded = was_seeded(L, now, last);
    *last = now;
    return now.seeded;
}

/* ---- cjson. Each function that sets something returns it when it is given no argument. ---- */

/* Replaces the getter on top with what it returns, as one string. */
static void describe_setting(lua_State *L) {
    int first = lua_gettop(L);
    lua_call(L, 0, LUA_MULTRET);
    int count = lua_gettop(L) - first + 1;
    for (int i = 0; i < count; i++) lua_pushfstring(L, "%s ", luaL_tolstring(L, first + i, NULL));
    lua_concat(L, 2 * count);
    lua_replace(L, first);
    lua_settop(L, first);
}

static bool is_setter(lua_State *L, int key) {
    struct slice name = {0};
    if (lua_type(L, key) == LUA_TSTRING) name.bytes = lua_tolstring(L, key, &name.length);
    const struct behaviour *behaviour = known_method("cjson", name);
    return behaviour && behaviour->sets;
}

static bool has_json_settings(lua_State *L, const char *name) {
    if (!modules_push_loaded(L, name) || !library_holds(L, -1)) return false;
    int module = lua_gettop(L), defaults = module + 1;
    push_registry_table(L, &JSON_DEFAULTS, NULL);
    lua_pushnil(L);
    if (!lua_next(L, defaults)) {
        if (lua_getfield(L, module, "new") == LUA_TNIL || !library_holds(L, -1)) return true;
        lua_call(L, 0, 1);
        for (lua_pushnil(L); lua_next(L, defaults + 1); lua_settop(L, defaults + 2)) {
            if (!is_setter(L, -2)) continue;
            describe_setting(L);
            lua_setfield(L, defaults, lua_tostring(L, -2));
        }
    }
    lua_settop(L, defaults);
    for (lua_pushnil(L); lua_next(L, defaults); lua_pop(L, 2)) {
        if (lua_getfield(L, module, lua_tostring(L, -2)) == LUA_TNIL || !library_holds(L, -1))
            return true;
        describe_setting(L);
        if (!lua_rawequal(L, -1, -2)) return true;
    }
    return false;
}

static bool has_backtracking_limit(lua_State *L) {
    enum { LPEG_DEFAULT = 400 };
    return lua_getfield(L, LUA_REGISTRYINDEX, "lpeg-maxstack") &&
           lua_tonumber(L, -1) != LPEG_DEFAULT;
}

/* Those from the working directory on are the process's, so only a change while jobs run matters.
 */
unsigned library_changed_settings(lua_State *L, unsigned settings) {
    if (!(settings & (SETTING_DIRECTORY - 1))) return 0;
    int top = lua_gettop(L);
    unsigned changed = 0;
    luaL_checkstack(L, 2 * LUA_MINSTACK, NULL);
    if (settings & SETTING_STREAMS && is_redirected(L)) changed |= SETTING_STREAMS;
    if (settings & SETTING_RANDOM && is_seeded(L)) changed |= SETTING_RANDOM;
    if (settings & SETTING_JSON &&
        (has_json_settings(L, "cjson") || has_json_settings(L, "cjson.safe")))
        changed |= SETTING_JSON;
    if (settings & SETTING_BACKTRACKING && has_backtracking_limit(L))
        changed |= SETTING_BACKTRACKING;
    lua_settop(L, top);
    return changed;
}

const char *library_setting_name(unsigned settings) {
    if (settings & SETTING_STREAMS) return "io's default files";
    if (settings & SETTING_RANDOM) return "the random seed";
    if (settings & SETTING_BACKTRACKING) return "lpeg.setmaxstack";
    if (settings & SETTING_PERMISSIONS) return "lfs's one buffer for permissions";
    return settings & SETTING_JSON ? "cjson's settings" : "the working directory";
}

bool library_field_is_usual(lua_State *L, int index, const char *library, struct slice key) {
    index = lua_absindex(L, index);
    const char *expected =
        lua_pushfstring(L, "%s:%s", library, lua_pushlstring(L, key.bytes, key.length));
    lua_pushvalue(L, -2);
    const char *name = lua_rawget(L, index) == LUA_TNIL ? NULL : library_name(L, -1);
    bool usual =
        lua_isnil(L, -1) ? !library_behaviour(expected) : name && strcmp(name, expected) == 0;
    lua_pop(L, 3);
    return usual;
}

/* Pops the table. */
static bool has_only_own_functions(lua_State *L, const char *library) {
    int table = lua_gettop(L);
    bool only = true;
    for (lua_pushnil(L); only && lua_next(L, table); lua_pop(L, 1)) {
        const char *name = library_name(L, -1), *colon = name ? strchr(name, ':') : NULL;
        only =
            lua_type(L, -2) == LUA_TSTRING && colon && strcmp(colon + 1, lua_tostring(L, -2)) == 0;
        if (!only && lua_istable(L, -1) && library[0] == '@') {
            lua_pushvalue(L, -1);
            only = has_only_own_functions(L, "string");
        }
    }
    lua_settop(L, table - 1);
    return only;
}

bool library_strings_are_custom(lua_State *L) {
    lua_pushliteral(L, "");
    bool custom = lua_getmetatable(L, -1) && !has_only_own_functions(L, "@strings");
    lua_pop(L, 1);
    return custom;
}

bool library_has_type_metatables(lua_State *L) {
    int top = lua_gettop(L);
    lua_pushnil(L);
    lua_pushboolean(L, true);
    lua_pushinteger(L, 0);
    lua_pushlightuserdata(L, NULL);
    lua_pushcfunction(L, modules_require);
    lua_pushthread(L);
    bool has = false;
    for (int index = lua_gettop(L); index > top && !has; index--) has = lua_getmetatable(L, index);
    lua_settop(L, top);
    return has;
}

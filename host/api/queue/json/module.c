/* Jansson's trees are built and read under lua_pcall, so that they are always freed. */
#include "host/api/queue/json.h"

#include "core/lsched.h"

#include <errno.h>
#include <jansson.h>
#include <lauxlib.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { PATH_STEPS_SHOWN = 12 };

/* ---- Encoding ---- */

struct encoder {
    lua_State *L;
    json_t *root; /* everything is attached as soon as it is made */
    char *text;
    size_t least_size;
    int depth;
    struct step {
        const void *table;
        const char *key; /* NULL in a list */
        lua_Integer index;
    } path[DATA_MAX_DEPTH];
};

static bool is_name(const char *key) {
    static const char LETTERS[] = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    return *key > '9' && !key[strspn(key, LETTERS)];
}

static _Noreturn void refuse(const struct encoder *encoder, const char *problem) {
    lua_State *L = encoder->L;
    lua_pushliteral(L, "data");
    for (int i = 0; i < encoder->depth && i < PATH_STEPS_SHOWN; i++) {
        const struct step *step = &encoder->path[i];
        if (step->key)
            lua_pushfstring(L, is_name(step->key) ? ".%s" : "[\"%s\"]", step->key);
        else
            lua_pushfstring(L, "[%I]", step->index);
        lua_concat(L, 2);
    }
    lua_pushfstring(L, "%s%s %s", lua_tostring(L, -1),
                    encoder->depth > PATH_STEPS_SHOWN ? "..." : "", problem);
    lua_error(L);
    __builtin_unreachable();
}

static void count_size(struct encoder *encoder, size_t size) {
    if ((encoder->least_size += size) > DATA_MAX_BYTES)
        refuse(encoder, lua_pushfstring(encoder->L, "takes the JSON past the limit of %d bytes",
                                        DATA_MAX_BYTES));
}

/* Keys are checked as they are used. */
static json_t *new_container(struct encoder *encoder, int table) {
    lua_State *L = encoder->L;
    for (int i = 0; i < encoder->depth; i++)
        if (encoder->path[i].table == lua_topointer(L, table))
            refuse(encoder, "is a table that contains itself");
    if (encoder->depth == DATA_MAX_DEPTH)
        refuse(encoder, lua_pushfstring(L, "is nested deeper than %d tables", DATA_MAX_DEPTH));
    if (luaL_getmetafield(L, table, "__pairs") != LUA_TNIL)
        refuse(encoder, "has a __pairs metamethod; copy its fields into a plain table");
    bool is_list = lua_rawgeti(L, table, 1) != LUA_TNIL;
    lua_pop(L, 1);
    return is_list ? json_array() : json_object();
}

static json_t *new_value(struct encoder *encoder, int index) {
    lua_State *L = encoder->L;
    int type = lua_type(L, index);
    count_size(encoder, type == LUA_TSTRING ? lua_rawlen(L, index) + 2 : 1);
    if (type == LUA_TTABLE) return new_container(encoder, index);
    if (type == LUA_TBOOLEAN) return json_boolean(lua_toboolean(L, index));
    if (type == LUA_TLIGHTUSERDATA && !lua_touserdata(L, index)) return json_null();
    if (lua_isinteger(L, index)) return json_integer(lua_tointeger(L, index));
    if (type == LUA_TNUMBER) {
        double number = lua_tonumber(L, index);
        if (isfinite(number)) return json_real(number);
        refuse(encoder, isnan(number) ? "is NaN, which JSON cannot hold"
                                      : "is infinite, which JSON cannot hold");
    }
    if (type != LUA_TSTRING)
        refuse(encoder,
               lua_pushfstring(L, "is a %s, which JSON cannot hold", lua_typename(L, type)));
    json_t *string = json_stringn(lua_tostring(L, index), lua_rawlen(L, index));
    if (!string) refuse(encoder, "is not valid UTF-8; encode binary data first, as in base64");
    return string;
}

static _Noreturn void refuse_key(const struct encoder *encoder, int key) {
    lua_State *L = encoder->L;
    const char *shown = lua_type(L, key) == LUA_TSTRING
                            ? lua_pushfstring(L, "\"%s\"", lua_tostring(L, key))
                            : luaL_tolstring(L, key, NULL);
    refuse(encoder, lua_pushfstring(L,
                                    "has the key %s; a table must be a list without gaps, or have "
                                    "only strings as keys",
                                    shown));
}

static void fill(struct encoder *encoder, json_t *container);

/* Pops the value. */
static void attach(struct encoder *encoder, json_t *container, struct step step) {
    encoder->path[encoder->depth++] = step;
    json_t *value = new_value(encoder, lua_gettop(encoder->L));
    if (!value) refuse(encoder, "does not fit in memory");
    if (step.key ? json_object_set_new(container, step.key, value)
                 : json_array_append_new(container, value))
        refuse(encoder, step.key ? "has a name that is not valid UTF-8" : "does not fit in memory");
    fill(encoder, value);
    encoder->depth--;
    lua_pop(encoder->L, 1);
}

/* From the value on top, if that is a table. */
static void fill(struct encoder *encoder, json_t *container) {
    lua_State *L = encoder->L;
    int table = lua_gettop(L), key = table + 1;
    if (!lua_istable(L, table)) return;
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    struct step step = {lua_topointer(L, table), NULL, 0};
    bool is_list = json_is_array(container);
    if (is_list) {
        while (lua_rawgeti(L, table, ++step.index) != LUA_TNIL) attach(encoder, container, step);
        lua_pop(L, 1);
    }
    for (lua_pushnil(L); lua_next(L, table); lua_settop(L, key)) {
        if (is_list) {
            lua_Integer index = lua_isinteger(L, key) ? lua_tointeger(L, key) : 0;
            if (index < 1 || index >= step.index) refuse_key(encoder, key);
            continue;
        }
        if (lua_type(L, key) != LUA_TSTRING) refuse_key(encoder, key);
        step.key = lua_tostring(L, key);
        if (strlen(step.key) != lua_rawlen(L, key)) refuse(encoder, "has a key with a NUL byte");
        count_size(encoder, lua_rawlen(L, key));
        attach(encoder, container, step);
    }
}

static int write_text(lua_State *L) {
    struct encoder *encoder = lua_touserdata(L, 1);
    encoder->root = new_value(encoder, 2);
    if (encoder->root) fill(encoder, encoder->root);
    encoder->text = json_dumps(encoder->root, JSON_COMPACT | JSON_ENCODE_ANY | JSON_SORT_KEYS);
    if (!encoder->text) refuse(encoder, "does not fit in memory");
    encoder->least_size = 0;
    count_size(encoder, strlen(encoder->text));
    lua_pushstring(L, encoder->text);
    return 1;
}

static bool encode(lua_State *L, int index) {
    struct encoder encoder = {.L = L};
    lua_pushcfunction(L, write_text);
    lua_pushlightuserdata(L, &encoder);
    lua_pushvalue(L, index);
    bool encoded = lua_pcall(L, 2, 1, 0) == LUA_OK;
    json_decref(encoder.root);
    free(encoder.text);
    return encoded;
}

/* ---- Decoding ---- */

static void push_value(lua_State *L, json_t *value, int depth);

static void push_container(lua_State *L, json_t *container, int depth) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    lua_createtable(L, (int)json_array_size(container), (int)json_object_size(container));
    for (size_t i = 0; i < json_array_size(container); i++) {
        push_value(L, json_array_get(container, i), depth + 1);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    for (void *at = json_object_iter(container); at; at = json_object_iter_next(container, at)) {
        push_value(L, json_object_iter_value(at), depth + 1);
        lua_setfield(L, -2, json_object_iter_key(at));
    }
}

static void push_value(lua_State *L, json_t *value, int depth) {
    switch (json_typeof(value)) {
    case JSON_OBJECT:
    case JSON_ARRAY: push_container(L, value, depth); break;
    case JSON_STRING:
        lua_pushlstring(L, json_string_value(value), json_string_length(value));
        break;
    case JSON_INTEGER: lua_pushinteger(L, json_integer_value(value)); break;
    case JSON_REAL: lua_pushnumber(L, json_real_value(value)); break;
    case JSON_TRUE:
    case JSON_FALSE: lua_pushboolean(L, json_is_true(value)); break;
    case JSON_NULL: depth ? lua_pushlightuserdata(L, NULL) : lua_pushnil(L); break;
    }
}

static int read_tree(lua_State *L) {
    push_value(L, lua_touserdata(L, 1), 0);
    return 1;
}

static bool is_too_deep(json_t *value, int depth) {
    bool found = depth == DATA_MAX_DEPTH && (json_is_array(value) || json_is_object(value));
    for (size_t i = 0; !found && i < json_array_size(value); i++)
        found = is_too_deep(json_array_get(value, i), depth + 1);
    for (void *at = json_object_iter(value); !found && at; at = json_object_iter_next(value, at))
        found = is_too_deep(json_object_iter_value(at), depth + 1);
    return found;
}

static bool decode(lua_State *L, const char *text) {
    json_error_t error;
    errno = 0; /* Jansson reports some failed allocations as bad syntax */
    json_t *root = json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
    if (!root && errno == ENOMEM) luaL_error(L, "not enough memory");
    if (!root) {
        lua_pushfstring(L, "its data is not valid JSON: %s, at byte %d", error.text,
                        error.position);
        return false;
    }
    if (is_too_deep(root, 0)) {
        json_decref(root);
        lua_pushfstring(L, "its data is nested deeper than %d levels", DATA_MAX_DEPTH);
        return false;
    }
    lua_pushcfunction(L, read_tree);
    lua_pushlightuserdata(L, root);
    int status = lua_pcall(L, 1, 1, 0);
    json_decref(root);
    if (status != LUA_OK) lua_error(L);
    return true;
}

__attribute__((visibility("default")))
const struct json_module lsched_json = {LSCHED_VERSION, encode, decode};

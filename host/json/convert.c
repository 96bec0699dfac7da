/* Jansson's trees are built and read under lua_pcall, so that they are always freed. */
#include "host/json/convert.h"

#include "host/base/excerpt.h"

#include <lauxlib.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { PATH_STEPS_SHOWN = 12, LENIENT_MAX_DEPTH = 8, LENIENT_MAX_VALUES = 1000 };

json_t *convert_excerpt(const char *bytes, size_t length, size_t limit) {
    char *text = excerpt_new(bytes, length, limit);
    json_t *string = json_string_nocheck(text);
    free(text);
    return string;
}

void convert_append(json_t **array, json_t *value) {
    if (json_array_append_new(*array, value) == 0) return;
    json_decref(*array);
    *array = NULL;
}

/* ---- To JSON ---- */

struct encoder {
    lua_State *L;
    bool lenient;
    json_t *root; /* everything is attached as soon as it is made */
    size_t least_size, values;
    int depth;
    struct step {
        const void *table;
        const char *key; /* NULL in a list */
        lua_Integer index;
    } path[CONVERT_MAX_DEPTH];
};

static bool is_name(const char *key) {
    static const char LETTERS[] = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    return *key > '9' && !key[strspn(key, LETTERS)];
}

/* Raises, unless the encoder is lenient. */
static json_t *refuse(const struct encoder *encoder, const char *format, ...) {
    if (encoder->lenient) return NULL;
    lua_State *L = encoder->L;
    int top = lua_gettop(L);
    lua_pushliteral(L, "data");
    for (int i = 0; i < encoder->depth && i < PATH_STEPS_SHOWN; i++) {
        const struct step *step = &encoder->path[i];
        if (step->key)
            lua_pushfstring(L, is_name(step->key) ? ".%s" : "[\"%s\"]", step->key);
        else
            lua_pushfstring(L, "[%I]", step->index);
        lua_concat(L, 2);
    }
    lua_pushstring(L, encoder->depth > PATH_STEPS_SHOWN ? "... " : " ");
    va_list arguments;
    va_start(arguments, format);
    lua_pushvfstring(L, format, arguments);
    va_end(arguments);
    lua_concat(L, lua_gettop(L) - top);
    lua_error(L);
    return NULL;
}

static void refuse_key(const struct encoder *encoder, int key) {
    lua_State *L = encoder->L;
    const char *quote = lua_type(L, key) == LUA_TSTRING ? "\"" : "";
    refuse(encoder,
           "has the key %s%s%s; a table must be a list without gaps, or have only strings as keys",
           quote, luaL_tolstring(L, key, NULL), quote);
}

static void count_size(struct encoder *encoder, size_t size) {
    if ((encoder->least_size += size) > CONVERT_MAX_BYTES)
        refuse(encoder, "takes the JSON past the limit of %d bytes", CONVERT_MAX_BYTES);
}

static bool is_list(const struct encoder *encoder, int table) {
    lua_State *L = encoder->L;
    lua_Integer length = 0;
    for (; lua_rawgeti(L, table, length + 1) != LUA_TNIL; lua_pop(L, 1)) length++;
    /* The nil that ended the list starts the traversal. */
    for (; length && lua_next(L, table); lua_pop(L, 1)) {
        lua_Integer index = lua_isinteger(L, -2) ? lua_tointeger(L, -2) : 0;
        if (index >= 1 && index <= length) continue;
        refuse_key(encoder, lua_absindex(L, -2));
        return false;
    }
    return length > 0;
}

static json_t *new_container(const struct encoder *encoder, int table) {
    lua_State *L = encoder->L;
    for (int i = 0; i < encoder->depth; i++)
        if (encoder->path[i].table == lua_topointer(L, table))
            return refuse(encoder, "is a table that contains itself");
    if (encoder->depth == (encoder->lenient ? LENIENT_MAX_DEPTH : CONVERT_MAX_DEPTH))
        return refuse(encoder, "is nested deeper than %d tables", CONVERT_MAX_DEPTH);
    if (luaL_getmetafield(L, table, encoder->lenient ? "__tostring" : "__pairs") != LUA_TNIL)
        return refuse(encoder, "has a __pairs metamethod; copy its fields into a plain table");
    return is_list(encoder, table) ? json_array() : json_object();
}

/* A table gives an empty container. NULL if a lenient encoder finds no form for it, or out of
 * memory. */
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
        return refuse(encoder, "is %s, which JSON cannot hold", isnan(number) ? "NaN" : "infinite");
    }
    if (type != LUA_TSTRING || encoder->lenient)
        return refuse(encoder, "is a %s, which JSON cannot hold", lua_typename(L, type));
    json_t *string = json_stringn(lua_tostring(L, index), lua_rawlen(L, index));
    if (!string) refuse(encoder, "is not valid UTF-8; encode binary data first, as in base64");
    return string;
}

static json_t *new_text(lua_State *L, int index) {
    size_t length;
    const char *text = luaL_tolstring(L, index, &length);
    return convert_excerpt(text, length, length);
}

/* It lasts while the stack does. */
static const char *name_of_key(struct encoder *encoder, int key) {
    lua_State *L = encoder->L;
    size_t length;
    if (encoder->lenient) {
        const char *text = luaL_tolstring(L, key, &length);
        return excerpt_write(lua_newuserdatauv(L, excerpt_size(length), 0), text, length, length);
    }
    if (lua_type(L, key) != LUA_TSTRING) refuse_key(encoder, key);
    const char *name = lua_tolstring(L, key, &length);
    if (strlen(name) != length) refuse(encoder, "has a key with a NUL byte");
    count_size(encoder, length);
    return name;
}

static void add(const struct encoder *encoder, json_t *container, const char *key, json_t *value) {
    if (!(key ? json_object_set_new(container, key, value)
              : json_array_append_new(container, value)))
        return;
    if (key && value) refuse(encoder, "has a name that is not valid UTF-8");
    luaL_error(encoder->L, "not enough memory");
}

static void fill(struct encoder *encoder, json_t *container, int table) {
    lua_State *L = encoder->L;
    if (!json_is_array(container) && !json_is_object(container)) return;
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    struct step step = {lua_topointer(L, table), NULL, 0};
    bool list = json_is_array(container);
    lua_pushnil(L);
    for (int key = lua_gettop(L), item = key + 1;
         list ? lua_rawgeti(L, table, ++step.index) != LUA_TNIL : lua_next(L, table);
         lua_settop(L, key)) {
        if (encoder->lenient && ++encoder->values > LENIENT_MAX_VALUES) {
            add(encoder, container, list ? NULL : "...", json_string("..."));
            return;
        }
        if (!list) step.key = name_of_key(encoder, key);
        encoder->path[encoder->depth++] = step;
        json_t *value = new_value(encoder, item);
        if (!value && encoder->lenient) value = new_text(L, item);
        add(encoder, container, step.key, value);
        fill(encoder, value, item);
        encoder->depth--;
    }
}

static int build_tree(lua_State *L) {
    struct encoder *encoder = lua_touserdata(L, 1);
    encoder->root = encoder->lenient ? json_object() : new_value(encoder, 2);
    if (!encoder->root) return luaL_error(L, "not enough memory");
    fill(encoder, encoder->root, 2);
    return 0;
}

json_t *convert_to_json(lua_State *L, int index, enum convert_mode mode) {
    struct encoder encoder = {.L = L, .lenient = mode == CONVERT_LENIENT};
    index = lua_absindex(L, index);
    lua_pushcfunction(L, build_tree);
    lua_pushlightuserdata(L, &encoder);
    lua_pushvalue(L, index);
    if (lua_pcall(L, 2, 0, 0) == LUA_OK) return encoder.root;
    json_decref(encoder.root);
    return NULL;
}

/* ---- To Lua ---- */

static void push_value(lua_State *L, json_t *value, int depth) {
    luaL_checkstack(L, 2, NULL);
    switch (json_typeof(value)) {
    case JSON_OBJECT:
    case JSON_ARRAY:
        lua_createtable(L, (int)json_array_size(value), (int)json_object_size(value));
        if (depth == CONVERT_MAX_DEPTH) break;
        for (size_t i = 0; i < json_array_size(value); i++) {
            push_value(L, json_array_get(value, i), depth + 1);
            lua_rawseti(L, -2, (lua_Integer)i + 1);
        }
        for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
            push_value(L, json_object_iter_value(at), depth + 1);
            lua_setfield(L, -2, json_object_iter_key(at));
        }
        break;
    case JSON_STRING:
        lua_pushlstring(L, json_string_value(value), json_string_length(value));
        break;
    case JSON_INTEGER: lua_pushinteger(L, json_integer_value(value)); break;
    case JSON_REAL: lua_pushnumber(L, json_real_value(value)); break;
    case JSON_TRUE:
    case JSON_FALSE: lua_pushboolean(L, json_is_true(value)); break;
    case JSON_NULL: lua_pushnil(L);
    }
}

static int read_tree(lua_State *L) {
    push_value(L, lua_touserdata(L, 1), 0);
    return 1;
}

void convert_to_lua(lua_State *L, json_t *value) {
    lua_pushcfunction(L, read_tree);
    lua_pushlightuserdata(L, value);
    int status = lua_pcall(L, 1, 1, 0);
    json_decref(value);
    if (status != LUA_OK) lua_error(L);
}

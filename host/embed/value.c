#include "host/embed/value.h"

#include "host/base/memory.h"

enum { MAX_DEPTH = 100 };

static void enter_table(lua_State *L, int depth, const char *what) {
    if (depth == MAX_DEPTH)
        luaL_error(L, "%s contains itself, or is over %d tables deep", what, MAX_DEPTH);
    luaL_checkstack(L, 4, NULL);
}

/* ---- Into Lua ---- */

static void push(lua_State *L, const struct lsched_value *value, int depth);

static void push_table(lua_State *L, const struct lsched_value *table, int depth) {
    enter_table(L, depth, "an argument");
    lua_newtable(L);
    const struct lsched_value *item = table->items;
    for (size_t i = 0; i < table->length; i++) {
        if (table->type == LSCHED_VALUE_LIST)
            lua_pushinteger(L, (lua_Integer)i + 1);
        else
            push(L, item++, depth + 1);
        push(L, item++, depth + 1);
        lua_rawset(L, -3);
    }
}

static void push(lua_State *L, const struct lsched_value *value, int depth) {
    if (value->type >= LSCHED_VALUE_STRING && value->length > 0 && !value->string)
        luaL_error(L, "an argument has a length, but its pointer is NULL");
    switch (value->type) {
    case LSCHED_VALUE_NIL: lua_pushnil(L); break;
    case LSCHED_VALUE_BOOLEAN: lua_pushboolean(L, value->boolean); break;
    case LSCHED_VALUE_INTEGER: lua_pushinteger(L, value->integer); break;
    case LSCHED_VALUE_FLOAT: lua_pushnumber(L, value->number); break;
    case LSCHED_VALUE_STRING: lua_pushlstring(L, value->string, value->length); break;
    case LSCHED_VALUE_LIST:
    case LSCHED_VALUE_MAP: push_table(L, value, depth); break;
    default: luaL_error(L, "an argument has the unknown type %d", (int)value->type);
    }
}

void value_push(lua_State *L, const struct lsched_value *value) {
    push(L, value, 0);
}

/* ---- Out of Lua, in two passes. Only the first, which measures, can raise. ---- */

struct writer {
    lua_State *L;
    struct lsched_value *values; /* these two are NULL in the first pass */
    char *bytes;
    size_t value_count, byte_count, most;
};

static void check_size(const struct writer *writer) {
    if (writer->value_count * sizeof *writer->values + writer->byte_count > writer->most)
        luaL_error(writer->L, "the results take more than %I bytes", (lua_Integer)writer->most);
}

/* Returns the number of the first. */
static size_t reserve(struct writer *writer, size_t count) {
    writer->value_count += count;
    check_size(writer);
    return writer->value_count - count;
}

static struct lsched_value write_string(struct writer *writer) {
    struct lsched_value value = {.type = LSCHED_VALUE_STRING};
    const char *string = lua_tolstring(writer->L, -1, &value.length);
    if (writer->bytes)
        value.string = memcpy(writer->bytes + writer->byte_count, string, value.length + 1);
    writer->byte_count += value.length + 1;
    check_size(writer);
    return value;
}

static struct lsched_value classify_table(lua_State *L) {
    size_t count = 0, border = lua_rawlen(L, -1);
    bool is_list = true;
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1), count++)
        is_list =
            is_list && lua_isinteger(L, -2) && (lua_Unsigned)lua_tointeger(L, -2) - 1 < border;
    return (struct lsched_value){
        .type = is_list && count == border ? LSCHED_VALUE_LIST : LSCHED_VALUE_MAP, .length = count};
}

static void write_top(struct writer *writer, size_t place, int depth);

static struct lsched_value write_table(struct writer *writer, int depth) {
    lua_State *L = writer->L;
    enter_table(L, depth, "a result");
    struct lsched_value table = classify_table(L);
    bool is_list = table.type == LSCHED_VALUE_LIST;
    size_t first = reserve(writer, is_list ? table.length : 2 * table.length), next = first;
    if (writer->values) table.items = writer->values + first;
    for (lua_pushnil(L); lua_next(L, -2);) {
        if (is_list) {
            write_top(writer, first + (size_t)lua_tointeger(L, -2) - 1, depth + 1);
            continue;
        }
        lua_pushvalue(L, -2);
        write_top(writer, next++, depth + 1);
        write_top(writer, next++, depth + 1);
    }
    return table;
}

/* Pops it. sched.null counts as nil. */
static void write_top(struct writer *writer, size_t place, int depth) {
    lua_State *L = writer->L;
    struct lsched_value value = {.type = LSCHED_VALUE_NIL};
    int type = lua_type(L, -1);
    if (type == LUA_TBOOLEAN)
        value = (struct lsched_value){LSCHED_VALUE_BOOLEAN, .boolean = lua_toboolean(L, -1)};
    else if (lua_isinteger(L, -1))
        value = (struct lsched_value){LSCHED_VALUE_INTEGER, .integer = lua_tointeger(L, -1)};
    else if (type == LUA_TNUMBER)
        value = (struct lsched_value){LSCHED_VALUE_FLOAT, .number = lua_tonumber(L, -1)};
    else if (type == LUA_TSTRING)
        value = write_string(writer);
    else if (type == LUA_TTABLE)
        value = write_table(writer, depth);
    else if (type != LUA_TNIL && (type != LUA_TLIGHTUSERDATA || lua_touserdata(L, -1)))
        luaL_error(L, "a result holds a %s; return only booleans, numbers, strings and tables",
                   lua_typename(L, type));
    if (writer->values) writer->values[place] = value;
    lua_pop(L, 1);
}

static void write_all(struct writer *writer, int first) {
    int top = lua_gettop(writer->L), count = top - first + 1;
    reserve(writer, (size_t)count);
    for (int i = 0; i < count; i++) {
        lua_pushvalue(writer->L, first + i);
        write_top(writer, (size_t)i, 0);
    }
}

struct lsched_value *value_copy_all(lua_State *L, int first, size_t most) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    struct writer sizes = {.L = L, .most = most};
    write_all(&sizes, first);
    struct lsched_value *values =
        allocate(L, sizes.value_count * sizeof *values + sizes.byte_count + 1);
    write_all(&(struct writer){L, values, (char *)(values + sizes.value_count), .most = most},
              first);
    return values;
}

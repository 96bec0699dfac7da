#include "host/api/http_headers.h"

#include <string.h>

static const char TOKEN[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-0123456789!#$%&'*+.^_`|~";

bool http_is_token(const char *text, size_t length) {
    return length > 0 && strspn(text, TOKEN) == length;
}

const char *push_in_case(lua_State *L, const char *text, size_t length, bool upper) {
    luaL_Buffer buffer;
    char *out = luaL_buffinitsize(L, &buffer, length);
    char from = upper ? 'a' : 'A', to = upper ? 'A' : 'a';
    for (size_t i = 0; i < length; i++)
        out[i] =
            (char)(text[i] >= from && text[i] <= from + 'z' - 'a' ? text[i] - from + to : text[i]);
    luaL_pushresultsize(&buffer, length);
    return lua_tostring(L, -1);
}

const char *push_trimmed(lua_State *L, const char *start, const char *end) {
    while (start < end && strchr(" \t\r\n", *start)) start++;
    while (end > start && strchr(" \t\r\n", end[-1])) end--;
    return lua_pushlstring(L, start, (size_t)(end - start));
}

/* ---- Of a request ---- */

static const char *check_name(struct call call, int key) {
    lua_State *L = call.L;
    if (lua_type(L, key) != LUA_TSTRING)
        call_error(call, "headers must map names to values, as in { Accept = \"text/html\" }");
    size_t length;
    const char *name = lua_tolstring(L, key, &length);
    if (length == 0) call_error(call, "a header's name is empty");
    if (!http_is_token(name, length))
        call_error(call,
                   "a header's name cannot hold a space, colon, line break or the like, as one "
                   "does after \"%s\"",
                   lua_pushlstring(L, name, strspn(name, TOKEN)));
    return name;
}

static const char *check_value(struct call call, int index, const char *name) {
    lua_State *L = call.L;
    if (!lua_isstring(L, index))
        call_error(call, "the header %s must be a string or a number, not a %s", name,
                   luaL_typename(L, index));
    size_t length;
    const char *value = lua_tolstring(L, index, &length);
    if (strlen(value) != length) call_error(call, "the header %s contains a NUL byte", name);
    value = push_trimmed(L, value, value + length); /* a token from a file ends in a newline */
    if (strpbrk(value, "\r\n")) call_error(call, "the header %s contains a line break", name);
    return value;
}

const char *const *http_check_headers(struct call call, int index, size_t body_size) {
    lua_State *L = call.L;
    if (!lua_istable(L, index))
        call_error(call, "headers must be a table, not a %s", luaL_typename(L, index));
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    lua_newtable(L);
    int lines = lua_gettop(L), key = lines + 1; /* the lines are under lower-case names */
    size_t count = 0;
    for (lua_pushnil(L); lua_next(L, index); lua_settop(L, key)) {
        const char *name = check_name(call, key), *value = check_value(call, key + 1, name);
        const char *lower = push_in_case(L, name, strlen(name), false);
        if (lua_getfield(L, lines, lower) != LUA_TNIL)
            call_error(call, "the header %s is given twice, in different cases", lower);
        if (strcmp(lower, "content-length") != 0) {
            lua_pushfstring(L, "%s: %s", name, value);
            lua_setfield(L, lines, lower);
            count++;
        } else if (strcmp(value, lua_pushfstring(L, "%I", (lua_Integer)body_size)) != 0) {
            call_error(call, "the header %s is not the length of the body; leave it out", name);
        }
    }
    const char **list = lua_newuserdatauv(L, (count + 1) * sizeof *list, 0), **next = list;
    for (lua_pushnil(L); lua_next(L, lines); lua_pop(L, 1)) *next++ = lua_tostring(L, -1);
    *next = NULL;
    return list;
}

/* ---- Of an answer ---- */

/* Adds the value on top to the header whose name is below it, and pops the value. */
static void add_value(lua_State *L, const char *separator) {
    int name = lua_gettop(L) - 1, table = name - 1;
    lua_pushvalue(L, name);
    lua_pushvalue(L, name);
    if (lua_rawget(L, table) == LUA_TNIL) {
        lua_copy(L, name + 1, -1);
    } else {
        lua_pushstring(L, separator);
        lua_pushvalue(L, name + 1);
        lua_concat(L, 3);
    }
    lua_rawset(L, table);
    lua_pop(L, 1);
}

void http_push_headers(lua_State *L, const struct http_bytes *lines) {
    lua_createtable(L, 0, 4);
    lua_pushnil(L); /* the last name */
    for (size_t at = 0, length; at < lines->size; at += length + 1) {
        const char *line = lines->bytes + at, *end = memchr(line, '\n', lines->size - at);
        length = end ? (size_t)(end - line) : lines->size - at;
        const char *colon = memchr(line, ':', length);
        if ((*line == ' ' || *line == '\t') && !lua_isnil(L, -1)) {
            push_trimmed(L, line, line + length); /* a folded line */
            add_value(L, " ");
        } else if (colon) {
            lua_pop(L, 1);
            const char *name = push_in_case(L, line, (size_t)(colon - line), false);
            push_trimmed(L, colon + 1, line + length);
            /* A cookie's date has a comma of its own. */
            add_value(L, strcmp(name, "set-cookie") == 0 ? "\n" : ", ");
        }
    }
    lua_pop(L, 1);
}

#include "runtime/naming.h"

#include <string.h>

static bool names_line(const struct text *name, const lua_Debug *function) {
    size_t length = strlen(function->short_src);
    if (!name || name->length <= length || memcmp(name->bytes, function->short_src, length) != 0 ||
        name->bytes[length] != ':')
        return false;
    int line = 0;
    for (const char *digit = name->bytes + length + 1; *digit; digit++)
        line = line * 10 + *digit - '0';
    return line == function->linedefined;
}

struct text *naming_push_default(lua_State *L, struct state *state, int function) {
    lua_Debug where = {.linedefined = 0};
    if (lua_isfunction(L, function) && !lua_iscfunction(L, function)) {
        lua_pushvalue(L, function);
        lua_getinfo(L, ">S", &where);
    } else if (lua_getstack(L, 1, &where) && lua_getinfo(L, "Sl", &where)) {
        where.linedefined = where.currentline > 0 ? where.currentline : 0;
    }
    struct text **cached = &state->names[(unsigned)where.linedefined % NAME_CACHE_SIZE];
    struct text *name = *cached;
    if (names_line(name, &where)) {
        text_push(L, name);
        if (*cached == name) return name; /* unless a finaliser has scheduled meanwhile */
    } else {
        lua_pushfstring(L, "%s:%d", where.short_src, where.linedefined);
    }
    name = text_new(L, -1);
    text_release(*cached);
    return *cached = name;
}

#include "host/command/layout.h"

#include <locale.h>
#include <wchar.h>

static const unsigned char LAYOUT[] = {
#include "lua/sched/layout.inc"
};

/* The columns that a code point fills. Names are UTF-8 whatever the user's locale says. */
static int columns(lua_State *L) {
    static locale_t utf8; /* reports are worded on the main thread */
    if (!utf8) utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    wchar_t code = (wchar_t)luaL_checkinteger(L, 1);
    locale_t before = uselocale(utf8);
    int width = wcwidth(code);
    uselocale(before);
    lua_pushinteger(L, width < 0 ? 1 : width);
    return 1;
}

static void load(lua_State *L, const unsigned char *source, size_t size, const char *name) {
    if (luaL_loadbuffer(L, (const char *)source, size, name) != LUA_OK) lua_error(L);
}

void layout_load(lua_State *L, const unsigned char *source, size_t size, const char *name) {
    load(L, source, size, name);
    load(L, LAYOUT, sizeof LAYOUT, "=layout");
    lua_pushcfunction(L, columns);
    lua_call(L, 1, 1);
    lua_call(L, 1, 1);
}

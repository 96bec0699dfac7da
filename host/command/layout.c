#include "host/command/layout.h"

#include "host/base/memory.h"

#include <locale.h>
#include <wchar.h>

static const unsigned char LAYOUT[] = {
#include "lua/sched/layout.inc"
};

/* The columns that a code point fills. Names are UTF-8 whatever the user's locale says. */
static int columns(lua_State *L) {
    wchar_t code = (wchar_t)luaL_checkinteger(L, 1);
    locale_t before = uselocale(*(locale_t *)lua_touserdata(L, lua_upvalueindex(1)));
    int width = wcwidth(code);
    uselocale(before);
    lua_pushinteger(L, width < 0 ? 1 : width);
    return 1;
}

static int free_locale(lua_State *L) {
    locale_t *locale = lua_touserdata(L, 1);
    if (*locale) freelocale(*locale);
    *locale = (locale_t)0;
    return 0;
}

static void load(lua_State *L, const unsigned char *source, size_t size, const char *name) {
    if (luaL_loadbuffer(L, (const char *)source, size, name) != LUA_OK) lua_error(L);
}

void layout_load(lua_State *L, const unsigned char *source, size_t size, const char *name) {
    static const struct box_type LOCALE = {free_locale, 0};
    load(L, source, size, name);
    load(L, LAYOUT, sizeof LAYOUT, "=layout");
    locale_t *locale = box_new(L, sizeof *locale, &LOCALE);
    *locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    lua_pushcclosure(L, columns, 1);
    lua_call(L, 1, 1);
    lua_call(L, 1, 1);
}

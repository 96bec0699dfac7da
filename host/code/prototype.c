#include "code/prototype.h"

#include <lauxlib.h>
#include <stdbool.h>

struct closure_layout {
    void *next;
    unsigned char type, color, upvalue_count;
    void *gray_list, *prototype, *first_upvalue;
};

const void *prototype_of(lua_State *L, int index) {
    return ((const struct closure_layout *)lua_topointer(L, index))->prototype;
}

void prototype_check_layout(lua_State *L) {
    if (luaL_loadstring(L, "local x; local function make() return function() return x end end "
                           "return make(), make(), make") != LUA_OK)
        lua_error(L);
    lua_call(L, 0, 3);
    const struct closure_layout *closure = lua_topointer(L, -3);
    bool as_expected = closure->first_upvalue == lua_upvalueid(L, -3, 1) &&
                       prototype_of(L, -3) == prototype_of(L, -2) &&
                       prototype_of(L, -3) != prototype_of(L, -1);
    if (!as_expected) luaL_error(L, "sched does not support this build of " LUA_RELEASE);
    lua_pop(L, 3);
}

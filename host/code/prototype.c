#include "code/prototype.h"

#include <lauxlib.h>

struct closure_layout {
    void *next;
    unsigned char type, color, upvalue_count;
    void *gray_list, *prototype, *first_upvalue;
};

struct prototype_layout {
    void *next;
    unsigned char type, color, parameters, is_vararg, registers;
    int upvalue_count, constant_count, code_size, line_count, nested_count, local_count,
        absolute_line_count, first_line, last_line;
    void *constants, *code;
    const struct prototype_layout *const *nested;
};

const void *prototype_of(lua_State *L, int index) {
    return ((const struct closure_layout *)lua_topointer(L, index))->prototype;
}

static bool search(const struct prototype_layout *outer, const void *inner,
                   struct prototype_path *path, int depth) {
    for (int i = 0; depth < PROTOTYPE_MAX_DEPTH && i < outer->nested_count; i++) {
        path->steps[depth] = (uint32_t)i;
        path->length = depth + 1;
        if (outer->nested[i] == inner || search(outer->nested[i], inner, path, depth + 1))
            return true;
    }
    return false;
}

bool prototype_locate(const void *outer, const void *inner, struct prototype_path *path) {
    return search(outer, inner, path, 0);
}

void prototype_check_layout(lua_State *L) {
    if (luaL_loadstring(L, "local x\nlocal function make() return function() return x end\nend "
                           "return make(), make(), make") != LUA_OK)
        lua_error(L);
    lua_call(L, 0, 3);
    const struct closure_layout *closure = lua_topointer(L, -3);
    bool as_expected = closure->first_upvalue == lua_upvalueid(L, -3, 1) &&
                       prototype_of(L, -3) == prototype_of(L, -2) &&
                       prototype_of(L, -3) != prototype_of(L, -1);
    const struct prototype_layout *make = prototype_of(L, -1);
    as_expected = as_expected && make->first_line == 2 && make->last_line == 3 &&
                  make->nested_count == 1 && make->nested[0] == prototype_of(L, -3);
    if (!as_expected) luaL_error(L, "sched does not support this build of " LUA_RELEASE);
    lua_pop(L, 3);
}

#include "host/vm/debug_hook.h"

void debug_hook_set(struct debug_hooks *hooks, lua_State *L, int mask, int count) {
    lua_Hook present = lua_gethook(L);
    if (!present || present == hooks->alone) {
        lua_sethook(L, hooks->alone, mask, count);
        return;
    }
    if (present != hooks->shared) {
        hooks->other = present;
        hooks->other_mask = lua_gethookmask(L);
        hooks->other_count = lua_gethookcount(L);
    }
    if (hooks->other_mask & LUA_MASKCOUNT &&
        (!(mask & LUA_MASKCOUNT) || hooks->other_count < count))
        count = hooks->other_count;
    lua_sethook(L, hooks->shared, mask | hooks->other_mask, count);
}

void debug_hook_remove(const struct debug_hooks *hooks, lua_State *L) {
    if (lua_gethook(L) == hooks->shared)
        lua_sethook(L, hooks->other, hooks->other_mask, hooks->other_count);
    else if (lua_gethook(L) == hooks->alone)
        lua_sethook(L, NULL, 0, 0);
}

void debug_hook_pass_on(struct debug_hooks *hooks, lua_State *L, lua_Debug *event) {
    int mask = event->event == LUA_HOOKTAILCALL ? LUA_MASKCALL : 1 << event->event;
    if (!(hooks->other_mask & mask)) return;
    if (mask == LUA_MASKCOUNT) {
        hooks->counted += lua_gethookcount(L) - hooks->other_count;
        if (hooks->counted < 0) {
            hooks->counted += hooks->other_count;
            return;
        }
    }
    hooks->other(L, event);
}

/* Sharing a coroutine's one debug hook between interrupts and whoever had set it before, such as
 * the application's profiler. On the state's own thread, and safe in a signal handler.
 *
 * A state remembers one such hook, the last that it came across. */
#ifndef HOST_VM_DEBUG_HOOK_H
#define HOST_VM_DEBUG_HOOK_H

#include <lua.h>
#include <stdbool.h>

struct debug_hooks {
    /* Ours, under two addresses. A coroutine that had another's hook gets the second, which is how
     * that is remembered, even for the coroutines that inherit it. */
    lua_Hook alone, shared;

    lua_Hook other;
    int other_mask, other_count;
    int counted; /* instructions since `other` was last told */
};

/* As lua_sethook, for ours. `count` is ignored without LUA_MASKCOUNT. */
void debug_hook_set(struct debug_hooks *hooks, lua_State *L, int mask, int count);

/* If the coroutine has ours, leaves it with the hook that it had before. */
void debug_hook_remove(const struct debug_hooks *hooks, lua_State *L);

/* Calls the other hook, if it asked for this event. Last in ours, since that may raise or yield. */
void debug_hook_pass_on(struct debug_hooks *hooks, lua_State *L, lua_Debug *event);

#endif

/* Sharing a coroutine's one debug hook between interrupts and whoever had set it before, such as
 * the application's profiler. On the state's own thread, and safe in a signal handler.
 *
 * A state remembers one such hook, the last that it came across. */
#ifndef HOST_VM_DEBUG_HOOK_H
#define HOST_VM_DEBUG_HOOK_H

#include <lua.h>
#include <stdbool.h>

struct debug_hooks {
    /* Our hook has two addresses, so that a coroutine and those that inherit its hook remember
     * whether they had another. */
    lua_Hook alone;  /* for a coroutine that had no hook */
    lua_Hook shared; /* for a coroutine that had `other` */

    lua_Hook other; /* the hook that someone else had set */
    int other_mask, other_count;
    int counted; /* instructions since `other` was last told */
};

/* As lua_sethook, for our hook. `count` is ignored without LUA_MASKCOUNT. */
void debug_hook_set(struct debug_hooks *hooks, lua_State *L, int mask, int count);

/* If the coroutine has our hook, gives it back the hook that it had before. */
void debug_hook_remove(const struct debug_hooks *hooks, lua_State *L);

/* Calls the other hook, if it asked for this event. That hook may raise or yield, so call this
 * last. */
void debug_hook_pass_on(struct debug_hooks *hooks, lua_State *L, lua_Debug *event);

#endif

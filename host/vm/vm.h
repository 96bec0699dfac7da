/* One thread's Lua state, the script's own or a worker's, apart from its jobs. Only that thread
 * touches it, apart from the fields that are atomic or say otherwise. */
#ifndef HOST_VM_VM_H
#define HOST_VM_VM_H

#include "core/base/spinlock.h"
#include "host/base/memory.h"
#include "host/vm/debug_hook.h"
#include "host/vm/host_setup.h"

#include <pthread.h>

enum interruption { INTERRUPTION_NONE, INTERRUPTION_CANCEL, INTERRUPTION_TIMEOUT };

/* Code that can be interrupted by itself: the script, or one run of a job. */
struct interruptible {
    _Atomic uint8_t *why;           /* an enum interruption */
    _Atomic(lua_State *) innermost; /* the coroutine that it is in */
    lsched_nanos raised_at;         /* when the interrupt's error was raised, or 0 */
    _Atomic int postponed;          /* see interrupt_postpone */
    bool watched;                   /* see interrupt_watch */
};

/* See interrupt.h. The signal handler reads these. */
struct interrupts {
    _Atomic(struct interruptible *) run; /* NULL while the script itself runs */
    _Atomic(const void *) run_why;       /* its `why`, for other threads to compare */
    struct interruptible script;
    struct debug_hooks hooks;
    _Atomic uint8_t script_why;
    _Atomic bool ctrl_c; /* the script has an error to raise, so no run may keep its thread */
    _Atomic int child;   /* the process that os.execute is waiting for */
    struct vm *claimed_before;
    struct spinlock lock; /* guards `thread` and `has_thread` */
    pthread_t thread;
    _Atomic bool has_thread;
};

/* Where the application's limit holds outside runs: in a background script, or a hook. */
struct memory_scope {
    size_t limit;     /* or 0 */
    int nesting;      /* how many waits the scope is inside */
    bool was_limited; /* the code that entered the scope had a limit already */
};

/* While there is a limit, the state's allocator is replaced by one that keeps to it. */
struct memory_limit {
    lua_Alloc allocator; /* the state's own; NULL while there is no limit */
    void *context;
    int64_t room; /* negative if the state is over it already */
    struct memory_scope script;
};

struct vm {
    const struct host_setup *setup;
    bool owned; /* the host may replace the standard library's unsafe functions */
    lsched_place place;
    lsched *pool;          /* a worker's */
    struct waiter *waiter; /* where the script's thread sleeps */

    lua_State *main;
    lua_State *L; /* the host's own coroutine, for work between runs; NULL while closed */
    struct interrupts interrupts;

    struct memory_limit memory;
    struct line_streams *streams;
};

#define NO_MEMORY_LIMIT ((size_t)LUA_MAXINTEGER)

void vm_replace_memory_limit(struct vm *vm, size_t limit);

/* Allocations fail that would take the whole state past `limit` bytes. Only a script's own code is
 * run under one, so that the host can always report on it and clean up. */
static inline void vm_limit_memory(struct vm *vm, size_t limit) {
    if (limit != NO_MEMORY_LIMIT || vm->memory.allocator) vm_replace_memory_limit(vm, limit);
}

/* Holds a script's code outside runs to the application's limit. Returns the enclosing scope. */
struct memory_scope vm_enter_script(struct vm *vm, int nesting);

/* Goes back to the scope that vm_enter_script returned. */
void vm_leave_script(struct vm *vm, struct memory_scope outer);

/* A coroutine that lasts as long as the Lua state. */
static inline lua_State *new_anchored_thread(lua_State *L) {
    lua_State *thread = lua_newthread(L);
    luaL_ref(L, LUA_REGISTRYINDEX);
    return thread;
}

/* Makes `vm` what vm_find returns for that Lua state, until vm_detach. */
void vm_attach(lua_State *L, struct vm *vm);
void vm_detach(lua_State *L);
struct vm *vm_find(lua_State *L);

/* Wakes the state's thread, if that is blocked in a wait. Any thread. */
void vm_wake(struct vm *vm);

#endif

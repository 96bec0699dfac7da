#include "host/vm/interrupt.h"

#include "core/base/nanos.h"
#include "core/base/platform.h"
#include "host/bytecode/lua_internals.h"
#include "host/vm/error.h"

#include <errno.h>

enum { WATCH_HOOK_COUNT = 1000, CLEAN_UP_HOOK_COUNT = 200, MAX_FRAMES = 200 };

static const char CLOSERS = 0; /* the set of __close functions seen on interrupted stacks */

/* How the signal handler finds its state. A thread sets it before it can be signalled. */
static PLATFORM_SIGNAL_SAFE_THREAD_LOCAL _Atomic(struct vm *) claimed;

static struct interruptible *running(struct vm *vm) {
    struct interruptible *run = vm->interrupts.run;
    return run ? run : &vm->interrupts.script;
}

enum interruption interrupt_pending(struct vm *vm) {
    const struct interruptible *run = running(vm);
    return run->postponed ? INTERRUPTION_NONE : *run->why;
}

void interrupt_postpone(struct vm *vm) {
    running(vm)->postponed++;
}

void interrupt_allow(struct vm *vm) {
    running(vm)->postponed--;
    interrupt_rearm(vm);
}

/* ---- Raising ---- */

/* A variable is gone from the stack by the time an error closes it, so they are noted before. */
static void note_closers(lua_State *L, int closers) {
    lua_Debug frame;
    for (int level = 0; level < MAX_FRAMES && lua_getstack(L, level, &frame); level++) {
        for (int n = 1; lua_getlocal(L, &frame, n); n++) {
            if (luaL_getmetafield(L, -1, "__close") != LUA_TNIL) {
                lua_pushboolean(L, true);
                lua_rawset(L, closers);
            }
            lua_pop(L, 1);
            if (level == 0 && n >= closers - 1) break;
        }
    }
}

static bool is_cleaning_up(lua_State *L) {
    luaL_checkstack(L, 8, NULL);
    push_registry_table(L, &CLOSERS, "k");
    int closers = lua_gettop(L);
    note_closers(L, closers);
    bool found = false;
    lua_Debug frame;
    for (int level = 0; !found && level < MAX_FRAMES && lua_getstack(L, level, &frame); level++) {
        lua_getinfo(L, "f", &frame);
        /* Only a message handler runs above the frame from which the hook has raised. */
        found = lua_rawget(L, closers) != LUA_TNIL || (level > 0 && frame_is_in_hook(&frame));
        lua_pop(L, 1);
    }
    lua_pop(L, 1);
    return found;
}

void interrupt_push_error(lua_State *L, enum interruption why) {
    bool timed_out = why == INTERRUPTION_TIMEOUT;
    lua_pushstring(L, timed_out ? "the run took longer than its timeout" : "interrupted");
    push_error_of_kind(L, timed_out ? "timeout" : "cancelled");
}

static void set_hook(struct vm *vm, lua_State *L, int mask, int count) {
    debug_hook_set(&vm->interrupts.hooks, L, mask, count);
}

/* For the next instruction; but C code may go into another coroutine before there is one. */
static void arm(struct vm *vm, lua_State *L) {
    set_hook(vm, L, LUA_MASKCOUNT | LUA_MASKCALL, 1);
}

static bool must_raise(lua_State *L, struct vm *vm) {
    if (!interrupt_pending(vm)) return false;
    lsched_nanos now = nanos_now(), *since = &running(vm)->raised_at;
    if (!*since) *since = now;
    if (is_cleaning_up(L) && now - *since < CLEAN_UP_TIME) {
        set_hook(vm, L, LUA_MASKCOUNT | LUA_MASKRET | LUA_MASKCALL, CLEAN_UP_HOOK_COUNT);
        return false;
    }
    /* At every instruction, or a loop around a pcall could catch it for ever. */
    arm(vm, L);
    interrupt_push_error(L, interrupt_pending(vm));
    return true;
}

void interrupt_check(lua_State *L, struct vm *vm) {
    if (must_raise(L, vm)) lua_error(L);
}

/* ---- Watching ---- */

/* In someone else's state a script may hold the standard coroutine.resume, which tells us nothing,
 * so calls are watched there. Instructions are counted wherever no signal would arrive. */
static void watch_thread(struct vm *vm, const struct interruptible *code, lua_State *thread) {
    bool is_reached = vm->setup->config.interrupt_signal && thread == code->innermost;
    set_hook(vm, thread, (vm->owned ? 0 : LUA_MASKCALL) | (is_reached ? 0 : LUA_MASKCOUNT),
             WATCH_HOOK_COUNT);
}

void interrupt_watch(struct vm *vm, struct interruptible *code) {
    code->watched = !vm->owned || !vm->setup->config.interrupt_signal;
    if (code->watched) watch_thread(vm, code, code->innermost);
}

void interrupt_stop_watching(struct vm *vm) {
    running(vm)->watched = false;
    debug_hook_remove(&vm->interrupts.hooks, running(vm)->innermost);
    interrupt_rearm(vm);
}

void interrupt_follow(struct vm *vm, lua_State *thread) {
    if (!thread || !running(vm)->watched) return;
    watch_thread(vm, running(vm), thread);
    /* That has restarted the count, and a loop may do so for ever. */
    if (interrupt_pending(vm)) arm(vm, thread);
}

/* Whatever runs a coroutine has it as its first argument or, like coroutine.wrap, upvalue. */
static void follow_call(lua_State *L, struct vm *vm, const lua_Debug *event) {
    if (L != running(vm)->innermost && !(lua_gethookmask(L) & LUA_MASKCOUNT))
        interrupt_follow(vm, L);
    if (frame_instruction(event)) return;
    lua_State *thread = lua_tothread(L, lua_upvalueindex(1));
    if (!thread) thread = lua_tothread(L, 1);
    if (thread != vm->main && thread != L) interrupt_follow(vm, thread);
}

/* ---- A call with a time limit of its own ---- */

/* The signal handler does nothing until the last field is in place. */
static void become(struct vm *vm, const struct interruptible *other) {
    struct interruptible *code = running(vm);
    code->postponed++;
    code->why = other->why;
    code->innermost = other->innermost;
    code->raised_at = other->raised_at;
    code->watched = other->watched;
    if (vm->interrupts.run) vm->interrupts.run_why = other->why;
    code->postponed = other->postponed;
}

void interrupt_begin_call(struct vm *vm, lua_State *L, _Atomic uint8_t *why,
                          struct interruptible *outer) {
    *outer = *running(vm);
    become(vm, &(struct interruptible){.why = why, .innermost = L});
    interrupt_watch(vm, running(vm));
    interrupt_rearm(vm);
}

void interrupt_end_call(struct vm *vm, lua_State *L, const struct interruptible *outer) {
    become(vm, outer);
    debug_hook_remove(&vm->interrupts.hooks, L);
    interrupt_follow(vm, L);
    interrupt_rearm(vm);
}

/* ---- The hook. It removes itself once it finds that it is not needed. ---- */

static void handle_event(lua_State *L, struct vm *vm, const lua_Debug *event) {
    /* Lua may have been updating its count or its trap as the signal came, and written over ours.
     */
    if (event->event != LUA_HOOKCOUNT && !running(vm)->raised_at && interrupt_pending(vm))
        arm(vm, L);
    if (event->event == LUA_HOOKCALL || event->event == LUA_HOOKTAILCALL) {
        if (running(vm)->watched) follow_call(L, vm, event);
    } else if (interrupt_pending(vm)) {
        /* A return may have been the handler's own, so look at the very next instruction. */
        if (event->event == LUA_HOOKRET) arm(vm, L);
        if (event->event != LUA_HOOKCOUNT || !must_raise(L, vm)) return;
        allow_hooks_after_error(L);
        lua_error(L);
    } else if (running(vm)->watched && lua_gethookcount(L) == 1) {
        interrupt_follow(vm, L); /* the interrupt was another run's, or is postponed */
    }
    if (running(vm)->watched || interrupt_pending(vm)) return;
    debug_hook_remove(&vm->interrupts.hooks, L);
    interrupt_rearm(vm); /* a signal may have come just before that */
}

static void on_hook(lua_State *L, lua_Debug *event) {
    struct vm *vm = vm_find(L);
    if (vm)
        handle_event(L, vm, event);
    else
        lua_sethook(L, NULL, 0, 0);
}

static void on_shared_hook(lua_State *L, lua_Debug *event) {
    on_hook(L, event);
    struct vm *vm = vm_find(L);
    if (vm) debug_hook_pass_on(&vm->interrupts.hooks, L, event);
}

void interrupt_open(struct vm *vm) {
    vm->interrupts.hooks = (struct debug_hooks){.alone = on_hook, .shared = on_shared_hook};
}

/* ---- On the interrupted thread. Safe in a signal handler. ---- */

void interrupt_rearm(struct vm *vm) {
    if (!interrupt_pending(vm)) return;
    arm(vm, running(vm)->innermost);
    if (vm->interrupts.child) kill(vm->interrupts.child, SIGTERM);
}

lua_State *interrupt_track_thread(struct vm *vm, lua_State *thread) {
    struct interruptible *code = running(vm);
    lua_State *before = atomic_load_explicit(&code->innermost, memory_order_relaxed);
    atomic_store_explicit(&code->innermost, thread, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    if (code->watched) interrupt_follow(vm, thread);
    if (*code->why) interrupt_rearm(vm);
    return before;
}

void interrupt_track_child(struct vm *vm, int child) {
    vm->interrupts.child = child;
    /* Once the interrupt has been raised, a new child is part of the cleaning up. */
    if (!running(vm)->raised_at) interrupt_rearm(vm);
}

static void on_signal(int number) {
    (void)number;
    int saved = errno;
    for (struct vm *vm = claimed; vm; vm = vm->interrupts.claimed_before) interrupt_rearm(vm);
    errno = saved;
}

/* The stock interpreter answers Ctrl-C by setting a hook on the main coroutine, which cannot act on
 * it until a job at home gives the thread back. */
static void (*_Atomic interpreter_handler)(int);
static _Atomic pthread_t interpreter_thread; /* 0 unless it is in a wait */

static void on_ctrl_c(int number) {
    /* Another thread gets it if that one has signals blocked, as it has while it starts a program.
     */
    pthread_t thread = interpreter_thread;
    if (thread && !pthread_equal(thread, pthread_self()) && pthread_kill(thread, number) == 0)
        return;
    struct vm *vm = claimed;
    lua_Hook before = vm ? lua_gethook(vm->main) : NULL;
    interpreter_handler(number);
    if (!vm || lua_gethook(vm->main) == before) return;
    vm->interrupts.ctrl_c = true;
    if (!vm->interrupts.run) return;
    *running(vm)->why = INTERRUPTION_CANCEL;
    on_signal(number);
}

/* The interpreter sets its handler again for each chunk. Only the first handler seen is wrapped,
 * since a later one may itself call ours. */
static void wrap_handler(void) {
    struct sigaction action;
    sigaction(SIGINT, NULL, &action);
    void (*handler)(int) = action.sa_handler, (*first)(int) = NULL;
    if (action.sa_flags & SA_SIGINFO || handler == SIG_DFL || handler == SIG_IGN) return;
    if (!atomic_compare_exchange_strong(&interpreter_handler, &first, handler) && first != handler)
        return;
    action.sa_handler = on_ctrl_c;
    sigaction(SIGINT, &action, NULL);
}

/* A script may poll millions of times a second, so this looks only once in a tick of the clock. */
static void wrap_ctrl_c(void) {
    static _Thread_local lsched_nanos looked_at;
    static _Thread_local bool is_blocked;
    lsched_nanos now = nanos_coarse();
    if (now != looked_at) {
        sigset_t blocked;
        pthread_sigmask(SIG_SETMASK, NULL, &blocked);
        if (!(is_blocked = sigismember(&blocked, SIGINT))) wrap_handler();
        looked_at = now;
    }
    if (!is_blocked) interpreter_thread = pthread_self();
}

void interrupt_claim_thread(struct vm *vm) {
    if (!vm->owned && !vm->setup->embedded) wrap_ctrl_c();
    vm->interrupts.claimed_before = claimed;
    claimed = vm;
    spinlock_acquire(&vm->interrupts.lock);
    vm->interrupts.thread = pthread_self();
    vm->interrupts.has_thread = true;
    spinlock_release(&vm->interrupts.lock);

    int number = vm->setup->config.interrupt_signal;
    if (!vm->owned || !number) return;
    /* The thread has inherited its mask, and is ours. */
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

struct vm *interrupt_claimed_vm(void) {
    return claimed;
}

void interrupt_release_thread(struct vm *vm) {
    if (claimed != vm) return;
    spinlock_acquire(&vm->interrupts.lock);
    vm->interrupts.has_thread = false;
    spinlock_release(&vm->interrupts.lock);
    claimed = vm->interrupts.claimed_before;
    vm->interrupts.ctrl_c = false;
    if (pthread_equal(interpreter_thread, pthread_self())) interpreter_thread = 0;
}

/* ---- On the interrupting thread ---- */

void interrupt_signal(struct vm *vm) {
    int number = vm->setup->config.interrupt_signal;
    spinlock_acquire(&vm->interrupts.lock);
    if (number && vm->interrupts.has_thread) {
        sigaction(number, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART},
                  NULL);
        pthread_kill(vm->interrupts.thread, number);
    }
    spinlock_release(&vm->interrupts.lock);
    vm_wake(vm);
}

void interrupt_script(struct vm *vm) {
    vm->interrupts.script_why = INTERRUPTION_CANCEL;
    interrupt_signal(vm);
}

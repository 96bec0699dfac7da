#include "host/vm/interrupt.h"

#include "core/base/nanos.h"
#include "host/job/host.h"
#include "host/job/result.h"
#include "host/job/scheduler.h"

#include <errno.h>

enum { CLEAN_UP_HOOK_COUNT = 200, MAX_FRAMES = 200 };

static const char CLOSERS = 0; /* the set of __close functions seen on interrupted stacks */

/* How the signal handler finds its state. A thread sets it before it can be signalled. With any
 * other model, reading it can call malloc once another library has been loaded. */
static _Thread_local _Atomic(struct state *) claimed __attribute__((tls_model("initial-exec")));

enum interruption interrupt_pending(const struct state *state) {
    const struct activation *current = state->current;
    if (current) return current->job->interruption;
    return state->script_interrupted ? INTERRUPTION_CANCEL : INTERRUPTION_NONE;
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
        found = lua_rawget(L, closers) != LUA_TNIL;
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

static void on_hook(lua_State *L, lua_Debug *event);

void interrupt_check(lua_State *L, struct state *state) {
    enum interruption why = interrupt_pending(state);
    if (!why) return;
    struct activation *current = state->current;
    lsched_nanos now = nanos_now();
    lsched_nanos *since = current ? &current->interrupted_at : &state->script_interrupted_at;
    if (!*since) *since = now;
    if (is_cleaning_up(L) && now - *since < CLEAN_UP_TIME) {
        lua_sethook(L, on_hook, LUA_MASKCOUNT | LUA_MASKRET, CLEAN_UP_HOOK_COUNT);
        return;
    }
    /* At every instruction, or a loop around a pcall could catch it for ever. */
    lua_sethook(L, on_hook, LUA_MASKCOUNT, 1);
    interrupt_push_error(L, why);
    lua_error(L);
}

static void on_hook(lua_State *L, lua_Debug *event) {
    /* That may have been the handler's own return, so look at the very next instruction. */
    if (event->event == LUA_HOOKRET) {
        lua_sethook(L, on_hook, LUA_MASKCOUNT, 1);
        return;
    }
    struct state *state = state_find(L);
    if (state && interrupt_pending(state)) {
        interrupt_check(L, state);
        return;
    }
    lua_sethook(L, NULL, 0, 0);
    /* A signal may have come just before that. */
    if (state) interrupt_rearm(state);
}

/* ---- On the interrupted thread. Safe in a signal handler. ---- */

void interrupt_rearm(struct state *state) {
    if (!interrupt_pending(state)) return;
    const struct activation *current = state->current;
    lua_sethook(current ? current->innermost : state->script_thread, on_hook, LUA_MASKCOUNT, 1);
    if (state->child) kill(state->child, SIGTERM);
}

lua_State *interrupt_track_thread(struct state *state, lua_State *thread) {
    struct activation *current = state->current;
    _Atomic(lua_State *) *tracked = current ? &current->innermost : &state->script_thread;
    lua_State *before = *tracked;
    *tracked = thread;
    interrupt_rearm(state);
    return before;
}

void interrupt_track_child(struct state *state, int child) {
    state->child = child;
    const struct activation *current = state->current;
    /* Once the interrupt has been raised, a new child is part of the cleaning up. */
    if (!(current ? current->interrupted_at : state->script_interrupted_at)) interrupt_rearm(state);
}

static void on_signal(int number) {
    (void)number;
    int saved = errno;
    for (struct state *state = claimed; state; state = state->claimed_before)
        interrupt_rearm(state);
    errno = saved;
}

void interrupt_claim_thread(struct state *state) {
    state->claimed_before = claimed;
    claimed = state;
    spinlock_acquire(&state->thread_lock);
    state->thread = pthread_self();
    state->has_thread = true;
    spinlock_release(&state->thread_lock);

    int number = state->host->setup.config.interrupt_signal;
    if (!state->owned || !number) return;
    /* The thread has inherited its mask, and is ours. */
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

void interrupt_release_thread(struct state *state) {
    if (claimed != state) return;
    spinlock_acquire(&state->thread_lock);
    state->has_thread = false;
    spinlock_release(&state->thread_lock);
    claimed = state->claimed_before;
}

/* ---- On the interrupting thread ---- */

static void signal_state(struct state *state) {
    int number = state->host->setup.config.interrupt_signal;
    spinlock_acquire(&state->thread_lock);
    if (number && state->has_thread) {
        sigaction(number, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART},
                  NULL);
        pthread_kill(state->thread, number);
    }
    spinlock_release(&state->thread_lock);
    state_wake(state);
}

void interrupt_deliver(struct job *job) {
    struct state *state = job->running_in;
    if (!state || job->ended) return;
    lsched_wake(job->scheduler->pool, job->id);
    signal_state(state);
}

void interrupt_run(void *data) {
    struct job *job = data;
    uint8_t none = INTERRUPTION_NONE;
    if (atomic_compare_exchange_strong(&job->interruption, &none, INTERRUPTION_CANCEL))
        interrupt_deliver(job);
}

void interrupt_script(struct state *root) {
    root->script_interrupted = true;
    signal_state(root);
}

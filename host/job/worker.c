#include "host/job/worker.h"

#include "core/base/platform.h"
#include "host/base/interpreter.h"
#include "host/copy/copy.h"
#include "host/job/hooks.h"
#include "host/job/job_table.h"
#include "host/job/state_lifecycle.h"
#include "host/vm/interrupt.h"
#include "host/vm/log.h"
#include "host/vm/stdlib_overrides.h"

static void name_thread(struct scheduler *scheduler, int number) {
    char suffix[8], name[2 * THREAD_NAME_SIZE];
    int room = THREAD_NAME_SIZE - 1 - snprintf(suffix, sizeof suffix, "-%d", number);
    pthread_mutex_lock(&scheduler->host->lock);
    snprintf(name, sizeof name, "%.*s%s", room, scheduler->thread_name, suffix);
    pthread_mutex_unlock(&scheduler->host->lock);
    platform_name_thread(name);
}

static void call_hook(struct scheduler *scheduler, int number, enum hook hook) {
    struct state *state =
        hooks_have(&scheduler->hooks, hook) ? scheduler_state(scheduler, number) : NULL;
    if (state) hooks_call_for_worker(state, hook);
}

void worker_start(struct scheduler *scheduler, int number) {
    name_thread(scheduler, number);
    if (scheduler->states[number - 1]) interrupt_claim_thread(&scheduler->states[number - 1]->vm);
    call_hook(scheduler, number, HOOK_ON_WORKER_START);
}

static int set_up(lua_State *L) {
    struct state *state = lua_touserdata(L, 1);
    stdlib_open(L, state->host->setup.config.omitted_libraries);
    state_attach(L, state);
    state_override_stdlib(L, state);
    luaL_requiref(L, "sched", state->host->open_module, true);
    return 0;
}

struct state *worker_open(struct scheduler *scheduler, int number) {
    struct state *state = scheduler->states[number - 1];
    if (!state && (state = state_new(scheduler->host, scheduler, number))) {
        interrupt_claim_thread(&state->vm);
        scheduler->states[number - 1] = state;
    }
    if (state && (state->vm.main = interpreter_new(&scheduler->host->setup.config))) {
        lua_pushcfunction(state->vm.main, set_up);
        lua_pushlightuserdata(state->vm.main, state);
        if (lua_pcall(state->vm.main, 1, 0, 0) == LUA_OK) return state;
        worker_close(state);
    }
    log_printf(&scheduler->host->setup, LSCHED_LOG_ERROR, NULL,
               "not enough memory to start worker %d", number);
    return NULL;
}

void worker_close(struct state *state) {
    if (!state->vm.main) return;
    job_table_disown_handles(state->vm.main, state->job_table);
    job_table_drain(NULL, state);
    state->vm.L = NULL; /* so that finalisers cannot schedule */
    lua_close(state->vm.main);
    state_close(state);
}

static int find_if_needed(lua_State *L) {
    bool *needed = lua_touserdata(L, 1);
    struct state *state = state_of(L);
    job_table_drain(L, state);
    *needed = state->job_table->live > 0 || copy_any_in_use(L);
    return 0;
}

void worker_stop(struct scheduler *scheduler, int number) {
    call_hook(scheduler, number, HOOK_ON_WORKER_STOP);
    struct state *state = scheduler->states[number - 1];
    if (!state) return;
    interrupt_release_thread(&state->vm);
    if (!state->vm.L) return;
    bool needed = true;
    state_attempt(state, find_if_needed, &needed, "stop a worker");
    if (!needed ||
        (lsched_state(scheduler->pool) != LSCHED_RUNNING && lsched_is_idle(scheduler->pool)))
        worker_close(state);
}

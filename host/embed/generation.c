#include "host/embed/generation.h"

#include "core/base/thread.h"
#include "core/base/waiter.h"
#include "host/base/interpreter.h"
#include "host/embed/call_jobs.h"
#include "host/embed/script.h"
#include "host/job/host_lifecycle.h"
#include "host/job/wait.h"
#include "host/vm/interrupt.h"
#include "host/vm/log.h"

#include <stdlib.h>

#define STARVED_PAUSE (10 * LSCHED_MILLISECOND)

static const char FUNCTIONS = 0; /* what the script returned */

/* ---- Under the script's lock ---- */

static void report(const lsched_script *script, const char *message) {
    log_printf(&script->setup, LSCHED_LOG_ERROR, NULL, "%s", message);
}

void generation_refuse_reload(lsched_script *script, const char *why) {
    log_printf(&script->setup, LSCHED_LOG_ERROR, NULL,
               "cannot reload, so the tasks stay as they were: %s", why);
    script_stats_note_reload(&script->script_stats, why);
}

static void tell_to_end(struct generation *generation) {
    generation->must_end = true;
    if (generation->host) vm_wake(&generation->host->root->vm);
    pthread_cond_broadcast(&generation->script->changed);
}

void generation_stop(struct generation *generation, bool interrupt_runs) {
    if (generation->host) script_stop(generation->host, interrupt_runs);
    tell_to_end(generation);
}

/* The tasks that are cancelled with a script that has failed are for its next version to run. */
static void note_unfinished(struct generation *generation) {
    struct job_list jobs = {0};
    host_list_jobs(generation->host, &jobs);
    for (size_t i = 0; i < jobs.count; i++)
        declared_tasks_note_unfinished(&generation->loading.declared, jobs.entries[i].job);
    job_list_free(&jobs);
}

void generation_abandon(struct generation *generation, const char *why) {
    lsched_script *script = generation->script;
    generation->is_abandoned = true;
    if (generation == script->trial) {
        script->trial = NULL;
        generation_refuse_reload(script, why);
        generation_stop(generation, true);
        return;
    }
    /* The current one keeps its state open until it has a successor. */
    script->failed = true;
    report(script, why);
    if (generation->has_loaded) note_unfinished(generation);
    script_stop(generation->host, true);
}

static void switch_to(struct generation *trial) {
    static const struct declared_tasks NONE;
    lsched_script *script = trial->script;
    struct generation *old = script->current;
    if (trial->loading.starved) {
        generation_abandon(trial, LOADING_STARVED);
    } else if (!reload_switch(&script->reload, old->has_loaded ? old->host : NULL,
                              old->has_loaded ? &old->loading.declared : &NONE, trial->host,
                              &trial->loading.declared)) {
        generation_abandon(trial, lsched_strerror(LSCHED_NO_MEMORY));
    } else {
        old->host->reload_state = RELOAD_STATE_RETIRED;
        script->current = trial;
        script->trial = NULL;
        calls_direct(&script->calls, trial->host);
        script_stats_note_reload(&script->script_stats, NULL);
        tell_to_end(old);
    }
}

/* ---- On the generation's thread ---- */

static void set_phase(struct generation *generation, enum phase phase) {
    pthread_mutex_lock(&generation->script->lock);
    generation->phase = phase;
    pthread_cond_broadcast(&generation->script->changed);
    pthread_mutex_unlock(&generation->script->lock);
}

static bool on_loaded(struct loading *loading) {
    struct generation *generation = (struct generation *)loading;
    lsched_script *script = generation->script;
    pthread_mutex_lock(&script->lock);
    if (generation == script->trial) switch_to(generation);
    bool loaded = generation->has_loaded = !generation->is_abandoned;
    pthread_mutex_unlock(&script->lock);
    const struct lsched_lua_config *config = &script->setup.config;
    if (loaded && !loading->on_trial && !config->default_timeout && !config->max_timeout)
        interrupt_stop_watching(&generation->host->root->vm);
    set_phase(generation, PHASE_LOADED);
    return loaded;
}

struct server {
    struct async_op op;
    struct generation *generation;
    struct call_jobs jobs;
};

static bool stop_waiting(struct async_op *op) {
    (void)op;
    return true;
}

static bool is_over(const struct server *server) {
    return server->generation->must_end &&
           (!server->jobs.running || server->jobs.host->default_scheduler->abandoned);
}

static bool has_news(struct wait *wait) {
    const struct server *server = wait->data;
    const struct generation *generation = server->generation;
    if (call_jobs_have_ended(&server->jobs) || is_over(server)) return true;
    if (generation->must_end) return wait->async_op != NULL;
    return server->jobs.calls->untaken > 0 ||
           (generation->phase != PHASE_IDLE && script_is_idle(generation->host));
}

/* While calls may come they are work outside the scheduler, so this wait moves no virtual clock,
 * and jobs that wait for a channel are no deadlock. */
static int await_news(lua_State *L) {
    struct server *server = lua_touserdata(L, 1);
    struct wait *wait = wait_begin(L, server->jobs.host->default_scheduler, LSCHED_NEVER, 0);
    wait->data = server;
    wait->async_op = server->generation->must_end ? NULL : &server->op;
    wait->is_over = has_news;
    return wait_run(L, wait);
}

/* Unlike sched.run, this keeps the script's variables at home, where a call may need them. */
static void serve_calls(lua_State *L, struct generation *generation, int functions) {
    static const struct async_op_type CALLS = {.cancel = stop_waiting};
    struct host *host = generation->host;
    struct server server = {{.type = &CALLS, .started = true},
                            generation,
                            {&generation->script->calls, host, .waker.vm = &host->root->vm}};
    while (!is_over(&server)) {
        bool is_idle = server.jobs.calls->untaken == 0 && script_is_idle(host);
        if (is_idle != (generation->phase == PHASE_IDLE))
            set_phase(generation, is_idle ? PHASE_IDLE : PHASE_LOADED);
        if (!is_idle) call_jobs_start(L, &server.jobs, functions);
        lua_pushcfunction(L, await_news);
        lua_pushlightuserdata(L, &server);
        /* A shortage of memory fails the calls of the moment, and not the script. */
        bool starved = !script_wait(L, host, 1);
        call_jobs_answer(L, &server.jobs, starved ? lsched_strerror(LSCHED_NO_MEMORY) : NULL);
        if (starved) waiter_sleep(host->root->vm.waiter, nanos_now() + STARVED_PAUSE, false);
        lua_settop(L, functions);
    }
    call_jobs_answer(L, &server.jobs, "the script ended during the call");
}

/* Its upvalue is the script. */
static int call_chunk(lua_State *L) {
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_call(L, 0, 1);
    if (lua_istable(L, -1)) lua_rawsetp(L, LUA_REGISTRYINDEX, &FUNCTIONS);
    return 0;
}

static int run(lua_State *L) {
    struct generation *generation = lua_touserdata(L, 1);
    struct host *host = generation->host;
    struct vm *vm = &host->root->vm;
    lua_pushcclosure(L, call_chunk, 1);
    interrupt_watch(vm, &vm->interrupts.script);
    bool returned = script_call(L, host);
    vm->interrupts.script.watched = false;
    if (!returned) return lua_error(L);
    loading_end(&generation->loading, host);
    if (!generation->has_loaded) {
        lua_pushboolean(L, true);
        return 1;
    }
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &FUNCTIONS) == LUA_TTABLE)
        serve_calls(L, generation, lua_gettop(L));
    calls_refuse(&generation->script->calls, host,
                 "the script returns no functions; end it with return { name = function }");
    lua_pushboolean(L, script_finish(L, host));
    return 1;
}

static const char *error_text(lua_State *L) {
    return lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "the script failed";
}

static void *thread_main(void *argument) {
    struct generation *generation = argument;
    lsched_script *script = generation->script;
    struct host *host = generation->host;
    lua_State *L = generation->L;
    interrupt_claim_thread(&host->root->vm);
    lua_pushcfunction(L, run);
    lua_pushlightuserdata(L, generation);
    lua_rotate(L, 1, 2);
    bool raised = lua_pcall(L, 2, 1, 0) != LUA_OK, succeeded = !raised && lua_toboolean(L, -1);
    interrupt_release_thread(&host->root->vm);

    pthread_mutex_lock(&script->lock);
    if (raised && !generation->is_abandoned) generation_abandon(generation, error_text(L));
    if (generation->is_abandoned)
        calls_refuse(&script->calls, host, "the script has failed; see the log");
    script->failed |= !succeeded && !generation->is_abandoned;
    generation->phase = PHASE_FINISHED;
    pthread_cond_broadcast(&script->changed);
    while (!generation->must_end) pthread_cond_wait(&script->changed, &script->lock);
    reload_forget(&script->reload, host);
    generation->host = NULL;
    pthread_mutex_unlock(&script->lock);

    lua_close(L);
    set_phase(generation, PHASE_CLOSED);
    return NULL;
}

/* ---- Starting ---- */

static int compile(lua_State *L) {
    struct generation *generation = lua_touserdata(L, 1);
    const char *text = lua_touserdata(L, 2);
    lsched_script *script = generation->script;
    generation->host = script_set_up(L, &script->setup, script->has_file ? script->name : NULL);
    generation->host->groups = &script->groups;
    loading_begin(&generation->loading, generation->host);
    int status =
        text ? luaL_loadbufferx(L, text, strlen(text), lua_pushfstring(L, "=%s", script->name), "t")
             : luaL_loadfile(L, script->name);
    return status == LUA_OK ? 1 : lua_error(L);
}

/* Returns what went wrong, which lasts as long as the Lua state; or NULL. */
static const char *open_state(struct generation *generation, const char *text) {
    lua_State *L = generation->L = interpreter_new(&generation->script->setup.config);
    if (!L) return lsched_strerror(LSCHED_NO_MEMORY);
    lua_pushcfunction(L, compile);
    lua_pushlightuserdata(L, generation);
    lua_pushlightuserdata(L, (void *)text);
    return lua_pcall(L, 2, 1, 0) == LUA_OK ? NULL : error_text(L);
}

static const char *launch(struct generation *generation) {
    lsched_script *script = generation->script;
    if (!generation->loading.on_trial) calls_direct(&script->calls, generation->host);
    pthread_mutex_lock(&script->lock);
    bool started = thread_start(&generation->thread, thread_main, generation) == 0;
    if (started) {
        generation->next = script->generations;
        script->generations = generation;
        *(generation->loading.on_trial ? &script->trial : &script->current) = generation;
    }
    pthread_mutex_unlock(&script->lock);
    return started ? NULL : "cannot start a thread";
}

bool generation_start(lsched_script *script, const char *text) {
    bool on_trial = script->current != NULL;
    struct generation *generation = malloc(sizeof *generation);
    const char *problem = lsched_strerror(LSCHED_NO_MEMORY);
    if (generation) {
        *generation = (struct generation){.loading = {.on_end = on_loaded,
                                                      .reload = &script->reload,
                                                      .on_trial = on_trial,
                                                      .replaceable = true,
                                                      .began = nanos_now()},
                                          .script = script};
        problem = open_state(generation, text);
        if (!problem) problem = launch(generation);
        if (!problem) return true;
    }
    if (on_trial)
        generation_refuse_reload(script, problem);
    else
        report(script, problem);
    if (generation && generation->L) lua_close(generation->L);
    free(generation);
    return false;
}

void generation_free(struct generation *generation) {
    pthread_join(generation->thread, NULL);
    declared_tasks_free(&generation->loading.declared);
    free(generation);
}

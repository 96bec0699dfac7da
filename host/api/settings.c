/* A scheduler's settings, and making another scheduler. */
#include "host/api/api.h"

#include "host/analysis/plan.h"
#include "host/analysis/plan_cache.h"
#include "host/copy/library.h"
#include "host/job/call_site.h"
#include "host/job/hooks.h"
#include "host/job/host.h"
#include "host/job/job_table.h"
#include "host/job/scheduler_lifecycle.h"

#include <string.h>

/* Roughly what a scheduler holds once it has a few threads and their states. */
enum { SCHEDULER_BYTES = 1024 * 1024 };

struct settings {
    struct lsched_config core;
    lua_Integer workers, max_pending, memory_limit;
    lsched_nanos grace;
    int on, stop_on_error, virtual_clock;
    enum rejection rejection;
    int thread_name, worker_modules, hooks[HOOK_COUNT]; /* stack indexes, or 0 */
};

static const char *const CLOCKS[] = {"real", "virtual", NULL};
static const char *const REJECTIONS[] = {"abort", "caller_runs", "discard", "discard_oldest", NULL};

#define SETTING(name) offsetof(struct settings, name)

static const struct field SETTINGS[] = {
    {"workers", FIELD_COUNT, SETTING(workers), .maximum = LSCHED_MAX_WORKERS},
    {"keep_alive", FIELD_DURATION, SETTING(core.keep_alive), .minimum = 1},
    {"max_pending", FIELD_COUNT, SETTING(max_pending), .minimum = 1, .maximum = LSCHED_MAX_TASKS},
    {"on_reject", FIELD_ANY, .offset = SETTING(hooks[HOOK_ON_REJECT])},
    {"delayed_after_shutdown", FIELD_BOOLEAN, .offset = SETTING(core.delayed_after_shutdown)},
    {"periodic_after_shutdown", FIELD_BOOLEAN, .offset = SETTING(core.periodic_after_shutdown)},
    {"grace", FIELD_DURATION, .offset = SETTING(grace)},
    {"on_error", FIELD_CHOICE, SETTING(stop_on_error), .choices = ON_ERROR_CHOICES},
    {"on", FIELD_CHOICE, SETTING(on), .choices = ON_CHOICES},
    {"thread_name", FIELD_STRING, .offset = SETTING(thread_name)},
    {"worker_modules", FIELD_ANY, .offset = SETTING(worker_modules)},
    {"on_worker_start", FIELD_FUNCTION, .offset = SETTING(hooks[HOOK_ON_WORKER_START])},
    {"on_worker_stop", FIELD_FUNCTION, .offset = SETTING(hooks[HOOK_ON_WORKER_STOP])},
    {"decorate", FIELD_FUNCTION, .offset = SETTING(hooks[HOOK_DECORATE])},
    {"before_run", FIELD_FUNCTION, .offset = SETTING(hooks[HOOK_BEFORE_RUN])},
    {"after_run", FIELD_FUNCTION, .offset = SETTING(hooks[HOOK_AFTER_RUN])},
    {"on_failure", FIELD_FUNCTION, .offset = SETTING(hooks[HOOK_ON_FAILURE])},
    {"on_terminated", FIELD_FUNCTION, .offset = SETTING(hooks[HOOK_ON_TERMINATED])},
    {"memory_limit", FIELD_COUNT, SETTING(memory_limit), .minimum = 1, .maximum = LUA_MAXINTEGER},
    {"precise", FIELD_BOOLEAN, .offset = SETTING(core.precise)},
    {"clock", FIELD_CHOICE, SETTING(virtual_clock), .choices = CLOCKS},
    {0},
};

/* All but those that are Lua values. */
static struct settings settings_of(struct scheduler *scheduler) {
    struct lsched_config core = lsched_get_config(scheduler->pool);
    return (struct settings){.core = core,
                             .workers = core.workers,
                             .max_pending = (lua_Integer)core.max_pending,
                             .memory_limit = (lua_Integer)scheduler->memory_limit,
                             .grace = scheduler->grace,
                             .rejection = scheduler->rejection,
                             .on = (int)scheduler->on,
                             .stop_on_error = scheduler->stop_on_error,
                             .virtual_clock = core.virtual_clock};
}

static void push_settings(lua_State *L, struct scheduler *scheduler) {
    struct settings settings = settings_of(scheduler);
    luaL_checkstack(L, HOOK_COUNT + LUA_MINSTACK, NULL);
    for (enum hook hook = 0; hook < HOOK_COUNT && !state_of(L)->scheduler; hook++)
        if (hooks_push(L, scheduler, hook)) settings.hooks[hook] = lua_gettop(L);
    if (!settings.hooks[HOOK_ON_REJECT]) {
        lua_pushstring(L, REJECTIONS[settings.rejection]);
        settings.hooks[HOOK_ON_REJECT] = lua_gettop(L);
    }
    char name[THREAD_NAME_SIZE];
    pthread_mutex_lock(&scheduler->host->lock);
    memcpy(name, scheduler->thread_name, sizeof name);
    pthread_mutex_unlock(&scheduler->host->lock);
    lua_pushstring(L, name);
    settings.thread_name = lua_gettop(L);
    if (!state_of(L)->scheduler) {
        library_push_vouched(L);
        settings.worker_modules = lua_gettop(L);
    }
    push_fields(L, SETTINGS, &settings);
}

/* ---- Changing them. All or nothing: everything is checked before anything changes. ---- */

/* A policy's name stands for itself and for having no function. */
static enum rejection check_rejection(struct call call, const struct scheduler *scheduler,
                                      struct settings *settings) {
    int *value = &settings->hooks[HOOK_ON_REJECT];
    if (!*value || is_callable(call.L, *value)) return settings->rejection;
    int choice = check_choice(call, *value, "on_reject, unless it is a function,", REJECTIONS);
    lua_pushboolean(call.L, false);
    lua_replace(call.L, *value);
    if (!hooks_have(&scheduler->hooks, HOOK_ON_REJECT)) *value = 0;
    return (enum rejection)choice;
}

/* It comes first, since a hook may use the modules. Replaces the list with the one before. */
static void vouch_for_modules(struct call call, int list) {
    lua_State *L = call.L;
    if (state_of(L)->scheduler)
        call_error(call, "only the script, or a job at home, can set worker_modules");
    lua_Integer count = 0;
    bool valid = lua_istable(L, list);
    for (lua_pushnil(L); valid && lua_next(L, list); lua_pop(L, 1), count++)
        valid = lua_type(L, -1) == LUA_TSTRING && lua_isinteger(L, -2);
    if (!valid || (size_t)count != lua_rawlen(L, list))
        call_error(call, "worker_modules must be a list of module names, such as { \"lpeg\" }");
    library_push_vouched(L);
    for (lua_Integer i = 1; i <= count; i++, lua_pop(L, 1)) {
        lua_rawgeti(L, list, i);
        library_vouch(L, lua_tostring(L, -1));
    }
    lua_replace(L, list);
}

static void undo_vouching(lua_State *L, const struct settings *settings) {
    if (settings->worker_modules) library_restore_vouched(L, settings->worker_modules);
}

/* The copies stay on the stack. */
static void check_hooks(struct call call, const struct settings *settings,
                        struct snapshot **copies) {
    for (enum hook hook = 0; hook < HOOK_COUNT; hook++) {
        int function = settings->hooks[hook];
        if (!function) continue;
        if (state_of(call.L)->scheduler)
            call_error(call, "only the script, or a job at home, can set %s", HOOK_NAMES[hook]);
        if (hook >= COPIED_HOOKS || !lua_toboolean(call.L, function)) continue;
        bool sets_up = hook != HOOK_BEFORE_RUN;
        const struct copy *originals =
            plan_for_every_worker(call.L, function, ROLE_PERIODIC_JOB, sets_up);
        /* This copy of before_run is only for the jobs that have left already. */
        if (!originals && sets_up) {
            undo_vouching(call.L, settings);
            call_error(call, "%s is copied to every worker, but %s", HOOK_NAMES[hook],
                       lua_tostring(call.L, -1));
        }
        copies[hook] = originals ? originals->snapshot : NULL;
    }
}

static enum lsched_status apply(struct scheduler *scheduler, struct settings *settings) {
    settings->core.workers = (int)settings->workers;
    settings->core.max_pending = (size_t)settings->max_pending;
    settings->core.virtual_clock = settings->virtual_clock;
    enum lsched_status status = lsched_configure(scheduler->pool, &settings->core);
    if (status != LSCHED_OK) return status;
    scheduler->on = (enum on)settings->on;
    scheduler->stop_on_error = settings->stop_on_error;
    scheduler->virtual_clock = settings->virtual_clock;
    scheduler->precise = settings->core.precise;
    scheduler->rejection = settings->rejection;
    scheduler->grace = settings->grace;
    scheduler->memory_limit =
        host_setup_cap_memory(&scheduler->host->setup, settings->memory_limit);
    return LSCHED_OK;
}

static void configure(struct call call, struct scheduler *scheduler) {
    lua_State *L = call.L;
    if (lua_isnil(L, 1)) return;
    struct settings before = settings_of(scheduler);
    before.workers = -1; /* naming it fixes the pool's size, even at the present value */
    struct settings settings = before;
    struct snapshot *copies[HOOK_COUNT] = {NULL};
    read_fields(call, 1, "setting", SETTINGS, &settings);
    settings.rejection = check_rejection(call, scheduler, &settings);
    if (settings.worker_modules) vouch_for_modules(call, settings.worker_modules);
    check_hooks(call, &settings, copies);

    /* Another thread may have changed other settings meanwhile. */
    pthread_mutex_lock(&scheduler->configuring);
    struct settings current = settings_of(scheduler);
    copy_changed_fields(SETTINGS, &before, &settings, &current);
    if (settings.workers != before.workers) current.core.max_workers = 0;
    if (settings.rejection != before.rejection) current.rejection = settings.rejection;
    enum lsched_status status = apply(scheduler, &current);
    pthread_mutex_unlock(&scheduler->configuring);
    if (status != LSCHED_OK) {
        undo_vouching(L, &settings);
        call_error(call, "the clock can change only while the scheduler has no task");
    }
    if (settings.thread_name) {
        const char *name = lua_tostring(L, settings.thread_name);
        pthread_mutex_lock(&scheduler->host->lock);
        snprintf(scheduler->thread_name, sizeof scheduler->thread_name, "%s", name);
        pthread_mutex_unlock(&scheduler->host->lock);
    }
    for (enum hook hook = 0; hook < HOOK_COUNT; hook++) {
        if (!settings.hooks[hook]) continue;
        hooks_set(L, scheduler, hook, settings.hooks[hook], copies[hook]);
        plan_cache_clear(L);
        call_sites_clear(state_of(L)->call_sites);
    }
}

int api_configure(lua_State *L) {
    lua_settop(L, 1);
    configure((struct call){L, "sched.configure"}, api_scheduler(L));
    push_settings(L, api_scheduler(L));
    return 1;
}

int api_new(lua_State *L) {
    struct call call = {L, "sched.new"};
    struct state *state = state_of(L);
    if (state->scheduler) call_error(call, "only a job with on = \"home\" can make a scheduler");
    lua_settop(L, 1);
    gc_add_pressure(L, SCHEDULER_BYTES);
    job_table_drain(L, state);
    scheduler_collect(L, state->host);
    configure(call, scheduler_new(L, state->host));
    lua_settop(L, 2);
    api_push_table(L);
    return 1;
}

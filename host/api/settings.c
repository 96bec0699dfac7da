/* A scheduler's settings, and making another scheduler. */
#include "api/api.h"

#include "api/arguments.h"
#include "runtime/host.h"

struct settings {
    struct lsched_config core;
    lua_Integer workers, max_pending;
    int on, stop_on_error, virtual_clock;
};

static const char *const CLOCKS[] = {"real", "virtual", NULL};

#define SETTING(name) offsetof(struct settings, name)

static const struct field SETTINGS[] = {
    {"workers", FIELD_COUNT, SETTING(workers), .maximum = LSCHED_MAX_WORKERS},
    {"keep_alive", FIELD_DURATION, SETTING(core.keep_alive), .minimum = 1},
    {"max_pending", FIELD_COUNT, SETTING(max_pending), .minimum = 1, .maximum = LSCHED_MAX_TASKS},
    {"delayed_after_shutdown", FIELD_BOOLEAN, .offset = SETTING(core.delayed_after_shutdown)},
    {"periodic_after_shutdown", FIELD_BOOLEAN, .offset = SETTING(core.periodic_after_shutdown)},
    {"on_error", FIELD_CHOICE, SETTING(stop_on_error), .choices = ON_ERROR_CHOICES},
    {"on", FIELD_CHOICE, SETTING(on), .choices = ON_CHOICES},
    {"precise", FIELD_BOOLEAN, .offset = SETTING(core.precise)},
    {"clock", FIELD_CHOICE, SETTING(virtual_clock), .choices = CLOCKS},
    {NULL},
};

static struct settings settings_of(struct scheduler *scheduler) {
    struct lsched_config core = lsched_get_config(scheduler->pool);
    return (struct settings){.core = core,
                             .workers = core.workers,
                             .max_pending = (lua_Integer)core.max_pending,
                             .on = (int)scheduler->on,
                             .stop_on_error = scheduler->stop_on_error,
                             .virtual_clock = core.virtual_clock};
}

/* All or nothing: everything is read before anything changes. */
static void configure(struct call call, struct scheduler *scheduler, struct settings *settings) {
    *settings = settings_of(scheduler);
    if (lua_isnoneornil(call.L, 1)) return;
    read_fields(call, 1, "setting", SETTINGS, settings);
    settings->core.workers = (int)settings->workers;
    settings->core.max_pending = (size_t)settings->max_pending;
    settings->core.virtual_clock = settings->virtual_clock;
    if (lsched_configure(scheduler->pool, &settings->core) != LSCHED_OK)
        call_error(call, "the clock can change only while the scheduler has no task");
    scheduler->on = (enum on)settings->on;
    scheduler->stop_on_error = settings->stop_on_error;
    scheduler->virtual_clock = settings->virtual_clock;
    scheduler->precise = settings->core.precise;
}

int api_configure(lua_State *L) {
    struct settings settings;
    lua_settop(L, 1);
    configure((struct call){L, "sched.configure"}, api_scheduler(L), &settings);
    push_fields(L, SETTINGS, &settings);
    return 1;
}

int api_new(lua_State *L) {
    struct call call = {L, "sched.new"};
    struct state *state = state_of(L);
    if (state->scheduler) call_error(call, "only a job with on = \"home\" can make a scheduler");
    lua_settop(L, 1);
    job_drain(L, state);
    scheduler_collect(state->host);
    struct settings settings;
    configure(call, scheduler_new(L, state->host), &settings);
    lua_settop(L, 2);
    api_push_table(L);
    return 1;
}

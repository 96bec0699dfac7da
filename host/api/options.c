#include "host/api/options.h"

#include <string.h>

enum { NOT_GIVEN = -1 };

static const char *const MISSED_CHOICES[] = {"all", "once", "skip", NULL};

#define OPTION(name) offsetof(struct options, name)

static const struct field OPTIONS[] = {
    {"name", FIELD_STRING, .offset = OPTION(name)},
    {"times", FIELD_COUNT, OPTION(times), .minimum = 1, .maximum = LUA_MAXINTEGER},
    {"on_error", FIELD_CHOICE, OPTION(stop_on_error), .choices = ON_ERROR_CHOICES},
    {"missed", FIELD_CHOICE, OPTION(missed), .choices = MISSED_CHOICES},
    {"timeout", FIELD_DURATION, OPTION(timeout), .minimum = 1},
    {"retry", FIELD_ANY, .offset = OPTION(retry)},
    {"jitter", FIELD_DURATION, .offset = OPTION(jitter)},
    {"tz", FIELD_STRING, .offset = OPTION(tz)},
    {"on", FIELD_CHOICE, OPTION(on), .choices = ON_CHOICES},
    {"group", FIELD_STRING, .offset = OPTION(group)},
    {0},
};

static const struct field RETRY_OPTIONS[] = {
    {"attempts", FIELD_COUNT, OPTION(attempts), .minimum = 1, .maximum = INT32_MAX},
    {"delay", FIELD_DURATION, .offset = OPTION(retry_delay)},
    {"factor", FIELD_NUMBER, OPTION(retry_factor), .minimum = 1},
    {"max_delay", FIELD_DURATION, .offset = OPTION(max_retry_delay)},
    {0},
};

static void read_retry(struct call call, struct options *options) {
    lua_State *L = call.L;
    options->attempts = 3;
    options->retry_delay = RETRY_DELAY;
    options->retry_factor = RETRY_FACTOR;
    options->max_retry_delay = NOT_GIVEN;
    if (!lua_istable(L, options->retry)) {
        lua_createtable(L, 0, 1);
        lua_pushvalue(L, options->retry);
        lua_setfield(L, -2, "attempts");
        options->retry = lua_gettop(L);
    }
    read_fields(call, options->retry, "retry option", RETRY_OPTIONS, options);
    if (options->max_retry_delay != NOT_GIVEN) return;
    options->max_retry_delay =
        options->retry_delay > RETRY_MAX_DELAY ? options->retry_delay : RETRY_MAX_DELAY;
}

static enum on choose_on(struct call call, const struct options *options,
                         const struct scheduler *scheduler) {
    if (options->on == ON_WORKER && options->group)
        call_error(call, "on = \"worker\" copies each task by itself, so it cannot be in a group; "
                         "a group goes to a worker without it");
    if (scheduler->virtual_clock) return ON_HOME;
    enum on on = options->on == NOT_GIVEN ? scheduler->on : (enum on)options->on;
    return on == ON_WORKER && options->group ? ON_DEFAULT : on;
}

static void read_given(struct call call, int index, enum lsched_kind kind,
                       struct options *options) {
    int missed = options->missed;
    options->missed = NOT_GIVEN;
    read_fields(call, index, "option", OPTIONS, options);
    if (!(options->missed_given = options->missed != NOT_GIVEN)) options->missed = missed;
    if (options->times && kind == LSCHED_ONCE)
        call_error(call, "the option times is for every_rate, every_delay and cron");
    if (options->tz && !options->on_calendar) call_error(call, "the option tz is for cron and at");
    /* Nothing else can fall behind. */
    if (kind != LSCHED_FIXED_RATE && !options->on_calendar) options->missed = LSCHED_MISSED_ALL;
    if (options->retry && lua_toboolean(call.L, options->retry)) read_retry(call, options);
}

/* 0 is no timeout, in the result; in `given`, that none was given. */
static lsched_nanos choose_timeout(lsched_nanos given, const struct lsched_lua_config *config) {
    lsched_nanos timeout = given ? given : config->default_timeout;
    if (config->max_timeout && (!timeout || timeout > config->max_timeout))
        timeout = config->max_timeout;
    return timeout == LSCHED_NEVER ? 0 : timeout;
}

void options_read(struct call call, int index, enum lsched_kind kind, bool on_calendar,
                  const struct scheduler *scheduler, struct options *options) {
    static const struct options DEFAULTS = {.on = NOT_GIVEN, .attempts = 1};
    memcpy(options, &DEFAULTS, sizeof *options);
    options->stop_on_error = scheduler->stop_on_error;
    options->on_calendar = on_calendar;
    if (on_calendar) options->missed = LSCHED_MISSED_ONCE;
    if (index) read_given(call, index, kind, options);
    options->timeout = choose_timeout(options->timeout, &scheduler->host->setup.config);
    options->on = (int)choose_on(call, options, scheduler);
}

struct job_options *job_options_new(lua_State *L, const struct options *options,
                                    enum lsched_kind kind) {
    if (!options->timeout && options->attempts == 1 && kind != LSCHED_RECURRING) return NULL;
    struct job_options *made = allocate(L, sizeof *made);
    *made = (struct job_options){{(uint32_t)options->attempts, 1, options->retry_delay,
                                  options->max_retry_delay, options->retry_factor},
                                 {.limit = options->timeout}};
    return made;
}

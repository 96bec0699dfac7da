/* queue:handle. A handler is `concurrency` ordinary tasks that last as long as the scheduler. Each
 * is placed once, and has a consumer for its trigger. */
#include "core/queue/limits.h"
#include "host/api/queue/stored_job.h"

#include "core/queue/queue_trigger.h"
#include "host/api/job_create.h"
#include "host/job/job_control.h"

#include <stdlib.h>

enum { MAX_STARTS = 1000000000 };

enum { NAME = 2, HANDLER, OPTIONS };

struct given_options {
    int retry, timeout, on, group, rate, on_dead; /* stack indexes, or 0 */
    lua_Integer concurrency;
    lsched_nanos keep;
};

#define PASSED_ON(name)                                                                            \
    { #name, FIELD_ANY, .offset = offsetof(struct given_options, name) }

static const struct field FIELDS[] = {
    {"concurrency", FIELD_COUNT, offsetof(struct given_options, concurrency), .minimum = 1,
     .maximum = QUEUE_MAX_CONCURRENCY},
    {"rate", FIELD_STRING, .offset = offsetof(struct given_options, rate)},
    {"keep", FIELD_DURATION, .offset = offsetof(struct given_options, keep)},
    {"on_dead", FIELD_FUNCTION, .offset = offsetof(struct given_options, on_dead)},
    PASSED_ON(retry),
    PASSED_ON(timeout),
    PASSED_ON(on),
    PASSED_ON(group),
    {0},
};

/* As in "10/s", "100 / minute" or "5/30s". Returns the time between starts. */
static lsched_nanos check_rate(struct call call, int index) {
    const char *text = lua_tostring(call.L, index);
    char *rest;
    long long starts = strtoll(text, &rest, 10);
    rest += strspn(rest, " ");
    lsched_nanos period = 0;
    if (*rest == '/') {
        rest += 1 + strspn(rest + 1, " ");
        const char *duration =
            lua_pushfstring(call.L, strchr("0123456789.Pp", *rest) ? "%s" : "1%s", rest);
        if (lsched_parse_duration(duration, strlen(duration), &period)) period = 0;
    }
    if (starts < 1 || starts > MAX_STARTS || period <= 0 || period == LSCHED_NEVER)
        call_error(call,
                   "rate must be a whole number of starts in a time, as in \"10/s\" or "
                   "\"500/15m\", not \"%s\"",
                   text);
    return (period - 1) / starts + 1;
}

static void pass_on(lua_State *L, const char *key, int index) {
    if (!index) return;
    lua_pushvalue(L, index);
    lua_setfield(L, -2, key);
}

/* Replaces the handler's options with those of its tasks. */
static void replace_options(lua_State *L, struct given_options options) {
    lua_newtable(L);
    set_integer(L, "retry", QUEUE_DEFAULT_ATTEMPTS);
    set_text(L, "on_error", "continue");
    pass_on(L, "name", NAME);
    pass_on(L, "retry", options.retry);
    pass_on(L, "timeout", options.timeout);
    pass_on(L, "on", options.on);
    pass_on(L, "group", options.group);
    lua_replace(L, OPTIONS);
}

struct consumer_request {
    struct lua_queue *queue;
    struct queue_trigger_config config;
};

static struct trigger *new_consumer(struct call call, const struct options *options) {
    const struct consumer_request *request = lua_touserdata(call.L, 1);
    struct queue_trigger_config config = request->config;
    config.options.attempts = options->attempts;
    return queue_trigger_new(request->queue->scheduler->pool, request->queue->core, &config);
}

/* Called with a consumer_request, a function and options. */
static int schedule_consumer(lua_State *L) {
    struct job_request request = {
        {L, "queue:handle"}, LSCHED_RECURRING, .function = 2, .new_trigger = new_consumer};
    return api_schedule(&request);
}

int lua_queue_handle(lua_State *L) {
    struct call call = {L, "queue:handle"};
    struct lua_queue *queue = lua_queue_check(call);
    lua_settop(L, OPTIONS);
    const char *name = lua_queue_check_name(call, NAME, "the name");
    check_callable(call, HANDLER, "the handler");
    struct given_options given = {.concurrency = 1};
    read_fields(call, OPTIONS, "option", FIELDS, &given);
    if (given.on_dead && !lua_toboolean(L, given.on_dead)) given.on_dead = 0;
    struct handler_options options = {.rate_interval =
                                          given.rate ? check_rate(call, given.rate) : 0,
                                      .keep = given.keep,
                                      .reports_death = given.on_dead};
    struct consumer_request request = {queue, {name, options, job_interrupt_run}};
    if (queue_has_consumer(queue->core, name))
        call_error(call, "\"%s\" already has a handler", name);
    replace_options(L, given);
    stored_job_push_function(L, queue, given.keep, HANDLER, given.on_dead);
    lua_replace(L, HANDLER);
    lua_queue_load_calendar(L, queue); /* another host may have declared a cron job */
    lua_settop(L, OPTIONS);
    for (lua_Integer i = 0; i < given.concurrency; i++) {
        shareable_push(L, &queue->scheduler->base);
        shareable_bind(L, schedule_consumer, CALL_SCHEDULES);
        lua_pushlightuserdata(L, &request);
        lua_pushvalue(L, HANDLER);
        lua_pushvalue(L, OPTIONS);
        lua_call(L, 3, 0);
    }
    return 0;
}

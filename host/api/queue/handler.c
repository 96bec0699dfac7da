/* queue:handle. A handler is `concurrency` ordinary tasks that last as long as the scheduler. Each
 * is placed once, and has a consumer for its trigger. */
#include "host/api/queue/lua_queue.h"

#include "core/queue/queue_trigger.h"
#include "host/api/job_create.h"
#include "host/job/activation.h"
#include "host/job/job_control.h"

enum { DEFAULT_ATTEMPTS = 10, MAX_CONCURRENCY = 10000 };

/* ---- The handler's arguments ---- */

/* Upvalue 1 is the scheduler, so that it crosses, and upvalue 3 the JSON module. */
static int push_arguments(lua_State *L) {
    const struct activation *current = state_current(state_of(L));
    const struct claim *claim = current ? queue_trigger_claim(current->job->extra->trigger) : NULL;
    if (!claim) return luaL_error(L, "a queue's handler can be called only by its own task");
    const struct json_module *json = lua_touserdata(L, lua_upvalueindex(3));
    if (!claim->data || !*claim->data) {
        lua_pushnil(L);
    } else if (!json->decode(L, claim->data)) {
        current->job->options->retry.attempts = 1; /* no retry would read it */
        return lua_error(L);
    }
    lua_createtable(L, 0, claim->key ? 5 : 4);
    set_integer(L, "id", claim->id);
    set_integer(L, "attempt", claim->attempt);
    set_integer(L, "fence", claim->fence);
    set_time(L, "due", claim->slot);
    if (claim->key) set_text(L, "key", claim->key);
    return 2;
}

/* In Lua, so that placement sees the handler called as any job's function is. */
static void push_job_function(lua_State *L, struct lua_queue *queue, int handler) {
    static const char SOURCE[] = "local handler, arguments = ... "
                                 "return function() return handler(arguments()) end";
    if (luaL_loadbuffer(L, SOURCE, sizeof SOURCE - 1, "=queue") != LUA_OK) lua_error(L);
    lua_pushvalue(L, handler);
    shareable_push(L, &queue->scheduler->base);
    lua_pushinteger(L, CALL_PLAIN);
    lua_pushlightuserdata(L, (void *)queue->json);
    lua_pushcclosure(L, push_arguments, 3);
    lua_call(L, 2, 1);
}

/* ---- queue:handle ---- */

enum { NAME = 2, HANDLER, OPTIONS };

struct handler_options {
    int retry, timeout, on, group; /* stack indexes, or 0 */
    lua_Integer concurrency;
};

#define PASSED_ON(name)                                                                            \
    { #name, FIELD_ANY, .offset = offsetof(struct handler_options, name) }

static const struct field FIELDS[] = {
    {"concurrency", FIELD_COUNT, offsetof(struct handler_options, concurrency), .minimum = 1,
     .maximum = MAX_CONCURRENCY},
    PASSED_ON(retry),
    PASSED_ON(timeout),
    PASSED_ON(on),
    PASSED_ON(group),
    {0},
};

static void pass_on(lua_State *L, const char *key, int index) {
    if (!index) return;
    lua_pushvalue(L, index);
    lua_setfield(L, -2, key);
}

/* Replaces the handler's options with those of its tasks, and returns how many there are to be. */
static size_t read_options(struct call call) {
    lua_State *L = call.L;
    struct handler_options options = {.concurrency = 1};
    read_fields(call, OPTIONS, "option", FIELDS, &options);
    lua_newtable(L);
    set_integer(L, "retry", DEFAULT_ATTEMPTS);
    set_text(L, "on_error", "continue");
    pass_on(L, "name", NAME);
    pass_on(L, "retry", options.retry);
    pass_on(L, "timeout", options.timeout);
    pass_on(L, "on", options.on);
    pass_on(L, "group", options.group);
    lua_replace(L, OPTIONS);
    return (size_t)options.concurrency;
}

struct consumer_request {
    struct lua_queue *queue;
    const char *name;
};

static struct trigger *new_consumer(struct call call, const struct options *options) {
    const struct consumer_request *request = lua_touserdata(call.L, 1);
    struct queue_trigger_config config = {request->name, options->attempts, job_interrupt_run};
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
    struct consumer_request request = {queue, lua_queue_check_name(call, NAME, "the name")};
    check_callable(call, HANDLER, "the handler");
    size_t count = read_options(call);
    if (queue_has_consumer(queue->core, request.name))
        call_error(call, "\"%s\" already has a handler", request.name);
    lua_queue_load_calendar(L, queue); /* another host may have declared a cron job */
    lua_settop(L, OPTIONS);
    push_job_function(L, queue, HANDLER);
    lua_replace(L, HANDLER);
    while (count-- > 0) {
        shareable_push(L, &queue->scheduler->base);
        shareable_bind(L, schedule_consumer, CALL_SCHEDULES);
        lua_pushlightuserdata(L, &request);
        lua_pushvalue(L, HANDLER);
        lua_pushvalue(L, OPTIONS);
        lua_call(L, 3, 0);
    }
    return 0;
}

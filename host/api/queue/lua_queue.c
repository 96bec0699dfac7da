/* sched.queue */
#include "host/api/queue/lua_queue.h"

#include "core/queue/limits.h"
#include "host/api/calendar_module.h"
#include "host/api/plugin.h"
#include "host/api/queue/request_wait.h"
#include "host/job/host.h"
#include "host/vm/log.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What the collector is told that a queue weighs, so that dropped ones do not pile up. */
enum { QUEUE_BYTES = 1024 * 1024 };

static const struct plugin JSON = {"sched_json", JSON_MODULE_SYMBOL, "JSON", "Jansson",
                                   "libjansson-dev"};

/* ---- What the methods share ---- */

struct lua_queue *lua_queue_check(struct call call) {
    struct shareable *object = shareable_test(call.L, 1);
    if (!object || object->type != &LUA_QUEUE_TYPE)
        call_error(call, "call it with a colon, not a dot");
    struct lua_queue *queue = (struct lua_queue *)object;
    const struct host *host = state_of(call.L)->host;
    if (queue->host != host || !queue->core) call_error(call, "the queue is closed");
    if (queue->process != getpid()) call_error(call, "open the queue after forking, not before");
    return queue;
}

const char *lua_queue_check_name(struct call call, int index, const char *what) {
    if (lua_type(call.L, index) != LUA_TSTRING)
        call_error(call, "%s must be a string, not %s", what, luaL_typename(call.L, index));
    size_t length;
    const char *name = lua_tolstring(call.L, index, &length);
    const char *problem = queue_name_problem(name, length);
    if (problem) call_error(call, "%s %s", what, problem);
    return name;
}

struct write lua_queue_check_target(struct call call) {
    lua_State *L = call.L;
    lua_settop(L, 2);
    int is_id = false;
    lua_Integer id = lua_type(L, 2) == LUA_TNUMBER ? lua_tointegerx(L, 2, &is_id) : 0;
    if (is_id) return (struct write){.id = id};
    if (lua_type(L, 2) != LUA_TSTRING)
        call_error(call, "expected a job's id or its key, not %s", luaL_tolstring(L, 2, NULL));
    return (struct write){.key = lua_queue_check_name(call, 2, "the key")};
}

const char *lua_queue_read_filter(struct call call, int index) {
    static const struct field FILTER[] = {{"handler", FIELD_STRING, .offset = 0}, {0}};
    int handler = 0;
    read_fields(call, index, "option", FILTER, &handler);
    return handler ? lua_queue_check_name(call, handler, "the handler's name") : NULL;
}

bool lua_queue_load_calendar(lua_State *L, struct lua_queue *queue) {
    struct calendar calendar = calendar_load(L);
    if (calendar.module) queue_set_calendar(queue->core, calendar);
    return calendar.module;
}

/* ---- Opening ---- */

struct queue_options {
    lsched_nanos lease, timeout;
    bool create;
};

static const struct field FIELDS[] = {
    {"lease", FIELD_DURATION, .offset = offsetof(struct queue_options, lease)},
    {"timeout", FIELD_DURATION, .offset = offsetof(struct queue_options, timeout)},
    {"create", FIELD_BOOLEAN, .offset = offsetof(struct queue_options, create)},
    {0},
};

static const void *require(struct call call, const struct plugin *plugin) {
    const void *table = plugin_load(call.L, plugin);
    if (!table) call_error(call, "%s", lua_tostring(call.L, -1));
    return table;
}

static void log_message(void *context, bool is_warning, const char *message) {
    const struct lua_queue *queue = context;
    log_printf(&queue->host->setup, is_warning ? LSCHED_LOG_WARNING : LSCHED_LOG_INFO, NULL,
               "queue \"%s\" %s", queue->label, message);
}

static int push_queue(lua_State *L, const struct request *request) {
    (void)request;
    open_queues_notice_opened(state_of(L)->host);
    lua_pushvalue(L, 1);
    return 1;
}

static struct db_address *check_address(struct call call, int index) {
    if (lua_type(call.L, index) != LUA_TSTRING)
        call_error(call, "expected a file's path or a postgresql:// address, not %s",
                   luaL_typename(call.L, index));
    const char *text = lua_tostring(call.L, index), *problem;
    if (strlen(text) != lua_rawlen(call.L, index)) call_error(call, "the path has a NUL byte");
    struct db_address *address = db_address_parse(text, &problem);
    if (!address) call_error(call, "%s", problem);
    return address;
}

int api_queue(lua_State *L) {
    struct call call = {L, "sched.queue"};
    struct scheduler *scheduler = api_scheduler(L);
    struct queue_options options = {QUEUE_DEFAULT_LEASE, QUEUE_DEFAULT_TIMEOUT, true};
    lua_settop(L, 2);
    read_fields(call, 2, "option", FIELDS, &options);
    const char *problem = queue_config_problem(options.lease, options.timeout);
    if (problem) call_error(call, "%s", problem);
    gc_add_pressure(L, QUEUE_BYTES);

    struct lua_queue *queue = shareable_new(L, &LUA_QUEUE_TYPE, sizeof *queue);
    const struct db_address *address = queue->address = check_address(call, 1);
    lua_replace(L, 1);
    shareable_retain(&scheduler->base);
    queue->scheduler = scheduler;
    queue->host = scheduler->host;
    queue->process = getpid();
    queue->json = require(call, &JSON);
    struct queue_config config = {require(call, address->plugin),
                                  address->where,
                                  options.create,
                                  options.lease,
                                  options.timeout,
                                  log_message,
                                  queue,
                                  scheduler->pool};
    if (!config.driver->describe(address->shown, queue->label))
        call_error(call, "%s", queue->label);
    queue->public_address = config.driver->without_secrets(address->where);

    open_queues_add(L, queue);
    queue->core = queue_open(&config);
    if (!queue->core)
        call_error(call, "there is no thread, descriptor or memory for \"%s\"", queue->label);
    struct request_wait *request_wait = request_wait_begin(call, queue, REQUEST_WRITE, push_queue);
    request_wait->is_opening = true;
    return request_wait_run(L, request_wait);
}

static int to_string(lua_State *L) {
    const struct lua_queue *queue = shareable_check(L, 1, &LUA_QUEUE_TYPE);
    lua_pushfstring(L, "queue \"%s\"", queue->label);
    return 1;
}

/* The list of open queues has closed it, unless it never got that far. */
static void destroy(struct shareable *object) {
    struct lua_queue *queue = (struct lua_queue *)object;
    if (queue->scheduler) shareable_release(&queue->scheduler->base);
    declarations_free(queue->declarations);
    free(queue->address);
    free(queue->public_address);
    free(queue);
}

static const luaL_Reg METHODS[] = {
    {"handle", lua_queue_handle},
    {"submit", lua_queue_submit},
    {"after", lua_queue_after},
    {"at", lua_queue_at},
    {"every_rate", lua_queue_every_rate},
    {"every_delay", lua_queue_every_delay},
    {"cron", lua_queue_cron},
    {"batch", lua_queue_batch},
    {"cancel", lua_queue_cancel},
    {"retry", lua_queue_retry},
    {"purge", lua_queue_purge},
    {"get", lua_queue_get},
    {"stats", lua_queue_stats},
    {"list", lua_queue_list},
    {NULL, NULL},
};

static const luaL_Reg METAMETHODS[] = {{"__tostring", to_string}, {NULL, NULL}};

const struct shareable_type LUA_QUEUE_TYPE = {
    .name = "queue", .methods = METHODS, .metamethods = METAMETHODS, .destroy = destroy};

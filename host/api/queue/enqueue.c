/* The methods that write to a queue. */
#include "host/api/calendar.h"
#include "host/api/queue/request_wait.h"
#include "host/job/host.h"

#include <stdlib.h>
#include <string.h>

/* ---- Writing, at once or in a batch ---- */

static void push_result(lua_State *L, const struct write *write) {
    if (write->statement <= SQL_DECLARE || write->statement == SQL_REVIVE_ALL)
        lua_pushinteger(L, write->result);
    else
        lua_pushboolean(L, write->result > 0);
}

static int push_only_result(lua_State *L, const struct request *request) {
    push_result(L, request->writes);
    return 1;
}

static int push_results(lua_State *L, const struct request *request) {
    lua_createtable(L, (int)request->count, 0);
    for (size_t i = 0; i < request->count; i++) {
        push_result(L, &request->writes[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static int store(struct call call, struct lua_queue *queue, struct write write) {
    struct request_wait *batch = request_wait_find_batch(call.L, queue);
    struct request_wait *request_wait =
        batch ? batch : request_wait_begin(call, queue, REQUEST_WRITE, push_only_result);
    if (!request_add(request_wait->request, write)) raise_no_memory(call.L);
    return batch ? 0 : request_wait_run(call.L, request_wait);
}

/* The stack of queue:batch. The count is of the writes that the batch had before. */
enum { BATCH_FUNCTION = 2, BATCH, BATCH_COUNT, BATCH_QUEUE };

static int end_batch(lua_State *L, int status, lua_KContext is_inner) {
    struct request_wait *batch = lua_touserdata(L, BATCH);
    if (!is_inner) request_wait_close_batch(batch);
    if (status == LUA_OK || status == LUA_YIELD) return is_inner ? 0 : request_wait_run(L, batch);
    /* In a coroutine, an inner batch can outlive the outer one. */
    if (is_inner && request_wait_find_batch(L, lua_touserdata(L, BATCH_QUEUE)) == batch)
        request_truncate(batch->request, (size_t)lua_tointeger(L, BATCH_COUNT));
    return lua_error(L);
}

int lua_queue_batch(lua_State *L) {
    struct call call = {L, "queue:batch"};
    struct lua_queue *queue = lua_queue_check(call);
    check_callable(call, BATCH_FUNCTION, "the batch");
    lua_settop(L, BATCH_FUNCTION);
    struct request_wait *batch = request_wait_find_batch(L, queue);
    bool is_inner = batch;
    if (is_inner)
        lua_pushlightuserdata(L, batch);
    else
        request_wait_open_batch(
            L, batch = request_wait_begin(call, queue, REQUEST_WRITE, push_results));
    lua_pushinteger(L, (lua_Integer)batch->request->count);
    lua_pushlightuserdata(L, queue);
    lua_pushvalue(L, BATCH_FUNCTION);
    lua_pushvalue(L, 1);
    return end_batch(L, lua_pcallk(L, 1, 0, 0, is_inner, end_batch), is_inner);
}

/* ---- Recurring jobs that go by their handler's name ---- */

struct declaration {
    struct declaration *next;
    struct text *name, *terms;
};

void declarations_free(struct declaration *declarations) {
    for (struct declaration *each = declarations, *next; each; each = next) {
        next = each->next;
        text_release(each->name);
        text_release(each->terms);
        free(each);
    }
}

/* Under the host's lock. Its target is NULL if there is none. */
static struct declaration **find_declaration(struct lua_queue *queue, const char *name) {
    struct declaration **link = &queue->declarations;
    while (*link && strcmp((*link)->name->bytes, name) != 0) link = &(*link)->next;
    return link;
}

static int free_spare(lua_State *L) {
    struct declaration **spare = lua_touserdata(L, 1);
    declarations_free(*spare);
    *spare = NULL;
    return 0;
}

/* Otherwise the second of two in one script would silently replace the first. */
static void check_only_declaration(struct call call, struct lua_queue *queue, int name,
                                   const struct write *write) {
    static const struct box_type SPARE_BOX = {free_spare, 0};
    lua_State *L = call.L;
    struct declaration **spare = box_scoped(L, sizeof(void *), &SPARE_BOX);
    struct declaration *ours = *spare = allocate(L, sizeof *ours);
    lua_pushfstring(L, "%s\n%s", write->schedule, write->data ? write->data : "");
    ours->name = text_new(L, name);
    ours->terms = text_new(L, -1);
    pthread_mutex_lock(queue->lock);
    struct declaration **link = find_declaration(queue, write->handler);
    bool clashes = *link && strcmp((*link)->terms->bytes, ours->terms->bytes) != 0;
    if (!*link) *link = ours, *spare = NULL;
    pthread_mutex_unlock(queue->lock);
    if (clashes)
        call_error(call,
                   "\"%s\" already has a different recurring job. To keep both, give each a key; "
                   "to replace it, pass { key = \"%s\" }",
                   write->handler, write->handler);
}

static void forget_declaration(struct lua_queue *queue, const char *name) {
    pthread_mutex_lock(queue->lock);
    struct declaration **link = find_declaration(queue, name), *found = *link;
    if (found) *link = found->next, found->next = NULL;
    pthread_mutex_unlock(queue->lock);
    declarations_free(found);
}

/* ---- Jobs ---- */

struct enqueue_options {
    int key, tz; /* stack indexes, or 0 */
    int missed;
};

#define KEY                                                                                        \
    { "key", FIELD_STRING, .offset = offsetof(struct enqueue_options, key) }
#define TZ                                                                                         \
    { "tz", FIELD_STRING, .offset = offsetof(struct enqueue_options, tz) }
#define MISSED                                                                                     \
    {                                                                                              \
        "missed", FIELD_CHOICE, offsetof(struct enqueue_options, missed),                          \
            .choices = RECURRENCE_MISSED                                                           \
    }

static const struct field KEY_ONLY[] = {KEY, {0}}, AT_OPTIONS[] = {KEY, TZ, {0}},
                          RATE_OPTIONS[] = {KEY, MISSED, {0}},
                          CRON_OPTIONS[] = {KEY, MISSED, TZ, {0}};

/* Reads the handler's name at `name`, and the data and options that follow it. */
static struct write read_job(struct call call, const struct lua_queue *queue, int name,
                             const struct field *fields, struct enqueue_options *options) {
    lua_State *L = call.L;
    int data = name + 1;
    if (lua_gettop(L) > data + 1) call_error(call, "too many arguments; put the data in one table");
    lua_settop(L, data + 1);
    if (is_callable(L, name))
        call_error(call, "a queue stores no code: give the function a name with queue:handle, and "
                         "pass that name");
    struct write write = {SQL_PUT, DUE_AFTER,
                          .handler = lua_queue_check_name(call, name, "the handler's name")};
    read_fields(call, data + 1, "option", fields, options);
    if (options->key) write.key = lua_queue_check_name(call, options->key, "the key");
    if (lua_isnil(L, data)) return write;
    if (!queue->json->encode(L, data)) call_error(call, "%s", lua_tostring(L, -1));
    write.data = lua_tostring(L, -1);
    return write;
}

/* Rounds up, so that nothing starts early. */
static epoch_micros check_micros(struct call call, int index, const char *what, bool positive) {
    if (is_callable(call.L, index)) call_error(call, "%s comes first", what);
    lsched_nanos nanos = (positive ? check_positive_duration : check_duration)(call, index, what);
    return nanos > 0 ? (nanos - 1) / LSCHED_MICROSECOND + 1 : 0;
}

static int store_recurring(struct call call, struct lua_queue *queue, int name,
                           struct write write) {
    write.statement = SQL_DECLARE;
    if (!write.key) check_only_declaration(call, queue, name, &write);
    if (!write.key) write.key = write.handler;
    return store(call, queue, write);
}

int lua_queue_submit(lua_State *L) {
    struct call call = {L, "queue:submit"};
    struct lua_queue *queue = lua_queue_check(call);
    return store(call, queue, read_job(call, queue, 2, KEY_ONLY, &(struct enqueue_options){0}));
}

int lua_queue_after(lua_State *L) {
    struct call call = {L, "queue:after"};
    struct lua_queue *queue = lua_queue_check(call);
    epoch_micros delay = check_micros(call, 2, "the delay", false);
    struct write write = read_job(call, queue, 3, KEY_ONLY, &(struct enqueue_options){0});
    write.due = delay;
    return store(call, queue, write);
}

int lua_queue_at(lua_State *L) {
    struct call call = {L, "queue:at"};
    struct lua_queue *queue = lua_queue_check(call);
    struct enqueue_options options = {0};
    struct write write = read_job(call, queue, 3, AT_OPTIONS, &options);
    write.timing = DUE_AT;
    write.due = check_time(call, 2, options.tz ? check_zone(call, options.tz) : NULL);
    return store(call, queue, write);
}

static bool is_duration(lua_State *L, int index) {
    if (lua_type(L, index) != LUA_TSTRING) return lua_type(L, index) == LUA_TNUMBER;
    return !lsched_parse_duration(lua_tostring(L, index), lua_rawlen(L, index), &(lsched_nanos){0});
}

static int every(struct call call, const char *what, const struct field *fields) {
    struct lua_queue *queue = lua_queue_check(call);
    int last = is_duration(call.L, 3) ? 3 : 2;
    epoch_micros period = check_micros(call, last, what, true),
                 initial = last == 2 ? period : check_micros(call, 2, "the initial delay", false);
    struct enqueue_options options = {.missed = LSCHED_MISSED_ALL};
    struct write write = read_job(call, queue, last + 1, fields, &options);
    write.due = initial;
    write.schedule = lua_pushfstring(call.L, "%s %s %I", strchr(call.name, ':') + 1,
                                     RECURRENCE_MISSED[options.missed], (lua_Integer)period);
    return store_recurring(call, queue, last + 1, write);
}

int lua_queue_every_rate(lua_State *L) {
    return every((struct call){L, "queue:every_rate"}, "the period", RATE_OPTIONS);
}

int lua_queue_every_delay(lua_State *L) {
    return every((struct call){L, "queue:every_delay"}, "the delay", KEY_ONLY);
}

int lua_queue_cron(lua_State *L) {
    struct call call = {L, "queue:cron"};
    struct lua_queue *queue = lua_queue_check(call);
    struct enqueue_options options = {.missed = LSCHED_MISSED_ONCE};
    struct write write = read_job(call, queue, 3, CRON_OPTIONS, &options);
    if (!lua_queue_load_calendar(L, queue)) call_error(call, "%s", lua_tostring(L, -1));
    const struct calendar_module *calendar = check_calendar(call).module;
    struct cron cron;
    struct zone *zone = check_cron(call, 2, options.tz, &cron);
    check_fires(call, 2, &cron, zone, time(NULL));
    write.timing = DUE_BY_SCHEDULE;
    write.schedule = lua_pushfstring(L, "cron %s %s %s", RECURRENCE_MISSED[options.missed],
                                     calendar->zone_name(zone), lua_tostring(L, 2));
    return store_recurring(call, queue, 3, write);
}

/* ---- Mending ---- */

static struct write read_target(struct call call, enum sql by_id, enum sql by_key) {
    int is_id = false;
    lua_Integer id = lua_type(call.L, 2) == LUA_TNUMBER ? lua_tointegerx(call.L, 2, &is_id) : 0;
    if (is_id) return (struct write){by_id, .id = id};
    if (lua_type(call.L, 2) != LUA_TSTRING)
        call_error(call, "expected a job's id or its key, not %s", luaL_tolstring(call.L, 2, NULL));
    return (struct write){by_key, .key = lua_queue_check_name(call, 2, "the key")};
}

int lua_queue_cancel(lua_State *L) {
    struct call call = {L, "queue:cancel"};
    struct lua_queue *queue = lua_queue_check(call);
    lua_settop(L, 2);
    struct write write = read_target(call, SQL_CANCEL_ID, SQL_CANCEL_KEY);
    if (write.key) forget_declaration(queue, write.key);
    return store(call, queue, write);
}

int lua_queue_retry(lua_State *L) {
    struct call call = {L, "queue:retry"};
    struct lua_queue *queue = lua_queue_check(call);
    if (lua_isnone(L, 2)) return store(call, queue, (struct write){.statement = SQL_REVIVE_ALL});
    return store(call, queue, read_target(call, SQL_REVIVE_ID, SQL_REVIVE_KEY));
}

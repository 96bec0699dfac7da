/* The methods that write to a queue. */
#include "core/queue/limits.h"
#include "host/api/calendar.h"
#include "host/api/queue/request_wait.h"
#include "host/job/host.h"

#include <stdlib.h>
#include <string.h>

/* ---- Writing, at once or in a batch ---- */

/* The stack of queue:batch. The count is of the writes that the batch had before. */
enum {
    BATCH_FUNCTION = 2,
    BATCH_OPTIONS,
    BATCH_COMPLETES,
    BATCH_DATA,
    BATCH,
    BATCH_COUNT,
    BATCH_QUEUE
};

static void push_result(lua_State *L, const struct write *write) {
    if (write->kind != WRITE_CANCEL && write->kind != WRITE_REVIVE)
        lua_pushinteger(L, write->result);
    else
        lua_pushboolean(L, write->result > 0);
}

static int push_only_result(lua_State *L, const struct request *request) {
    push_result(L, request->writes);
    return 1;
}

/* Pushes a list of the results, and then the id of the job that completes the batch, if any. */
static int push_results(lua_State *L, const struct request *request) {
    lua_createtable(L, (int)request->count, 0);
    lua_Integer count = 0;
    for (const struct write *write = request->writes; write < request->writes + request->count;
         write++) {
        if (write->kind == WRITE_OPEN_BATCH || write->kind == WRITE_CLOSE_BATCH) continue;
        push_result(L, write);
        lua_rawseti(L, -2, ++count);
    }
    bool completes = lua_toboolean(L, BATCH_COMPLETES);
    if (completes) push_result(L, request->writes);
    return 1 + completes;
}

static void add(lua_State *L, struct request_wait *request_wait, struct write write) {
    if (!request_add(request_wait->request, write)) raise_no_memory(L);
}

static int submit_write(struct call call, struct lua_queue *queue, struct write write) {
    struct request_wait *batch = request_wait_find_batch(call.L, queue);
    struct request_wait *request_wait =
        batch ? batch : request_wait_begin(call, queue, REQUEST_WRITE, push_only_result);
    add(call.L, request_wait, write);
    return batch ? 0 : request_wait_run(call.L, request_wait);
}

static const char *check_handler(struct call call, int index) {
    if (is_callable(call.L, index))
        call_error(call, "a queue stores no code: give the function a name with queue:handle, and "
                         "pass that name");
    return lua_queue_check_name(call, index, "the handler's name");
}

/* The text is pushed. NULL for nil. */
static const char *check_data(struct call call, const struct lua_queue *queue, int index) {
    if (lua_isnil(call.L, index)) return NULL;
    if (!queue->json->encode(call.L, index)) call_error(call, "%s", lua_tostring(call.L, -1));
    return lua_tostring(call.L, -1);
}

static int end_batch(lua_State *L, int status, lua_KContext is_inner) {
    struct request_wait *batch = lua_touserdata(L, BATCH);
    bool failed = status != LUA_OK && status != LUA_YIELD;
    /* In a coroutine, an inner batch can outlive the outer one. */
    bool is_open = !is_inner || request_wait_find_batch(L, lua_touserdata(L, BATCH_QUEUE)) == batch;
    if (!is_inner) request_wait_close_batch(batch);
    if (is_open && !failed && lua_toboolean(L, BATCH_COMPLETES) &&
        !request_add(batch->request, (struct write){.kind = WRITE_CLOSE_BATCH})) {
        lua_pushliteral(L, "not enough memory");
        failed = true;
    }
    if (!failed) return is_inner ? 0 : request_wait_run(L, batch);
    if (is_open) request_truncate(batch->request, (size_t)lua_tointeger(L, BATCH_COUNT));
    return lua_error(L);
}

/* Leaves the handler's name and the JSON, or nils, at BATCH_COMPLETES and BATCH_DATA. */
static void read_completion(struct call call, const struct lua_queue *queue) {
    struct options_given {
        int on_complete, data; /* stack indexes, or 0 */
    } options = {0};
    static const struct field FIELDS[] = {
        {"on_complete", FIELD_ANY, .offset = offsetof(struct options_given, on_complete)},
        {"data", FIELD_ANY, .offset = offsetof(struct options_given, data)},
        {0}};
    lua_State *L = call.L;
    lua_settop(L, BATCH_OPTIONS);
    lua_settop(L, BATCH_DATA);
    read_fields(call, BATCH_OPTIONS, "option", FIELDS, &options);
    if (options.data && !options.on_complete) call_error(call, "data needs on_complete");
    if (options.on_complete) {
        check_handler(call, options.on_complete);
        lua_copy(L, options.on_complete, BATCH_COMPLETES);
    }
    if (options.data && check_data(call, queue, options.data)) lua_copy(L, -1, BATCH_DATA);
    lua_settop(L, BATCH_DATA);
}

int lua_queue_batch(lua_State *L) {
    struct call call = {L, "queue:batch"};
    struct lua_queue *queue = lua_queue_check(call);
    check_callable(call, BATCH_FUNCTION, "the batch");
    read_completion(call, queue);
    struct request_wait *batch = request_wait_find_batch(L, queue);
    bool is_inner = batch;
    if (is_inner)
        lua_pushlightuserdata(L, batch);
    else
        request_wait_open_batch(
            L, batch = request_wait_begin(call, queue, REQUEST_WRITE, push_results));
    lua_pushinteger(L, (lua_Integer)batch->request->count);
    lua_pushlightuserdata(L, queue);
    if (lua_toboolean(L, BATCH_COMPLETES))
        add(L, batch,
            (struct write){WRITE_OPEN_BATCH, DUE_AFTER, .handler = lua_tostring(L, BATCH_COMPLETES),
                           .data = lua_tostring(L, BATCH_DATA)});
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

/* Under the host's lock. Returns the link to the declaration, which holds NULL if there is none. */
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

enum if_exists { IF_EXISTS_REPLACE, IF_EXISTS_KEEP };
static const char *const IF_EXISTS[] = {"replace", "keep", NULL};

struct enqueue_options {
    int key, serial, json, tz; /* stack indexes, or 0 */
    int missed, if_exists;
    lua_Integer priority;
};

#define OPTION(name, type, ...)                                                                    \
    { #name, type, .offset = offsetof(struct enqueue_options, name), __VA_ARGS__ }
#define ANY_JOB                                                                                    \
    OPTION(key, FIELD_ANY, ), OPTION(if_exists, FIELD_CHOICE, .choices = IF_EXISTS),               \
        OPTION(priority, FIELD_COUNT, .minimum = -INT32_MAX, .maximum = INT32_MAX),                \
        OPTION(serial, FIELD_STRING, ), OPTION(json, FIELD_STRING, )
#define TZ OPTION(tz, FIELD_STRING, )
#define MISSED OPTION(missed, FIELD_CHOICE, .choices = RECURRENCE_MISSED)

static const struct field JOB_OPTIONS[] = {ANY_JOB, {0}}, AT_OPTIONS[] = {ANY_JOB, TZ, {0}},
                          RATE_OPTIONS[] = {ANY_JOB, MISSED, {0}},
                          CRON_OPTIONS[] = {ANY_JOB, MISSED, TZ, {0}};

static const char *check_json(struct call call, const struct lua_queue *queue, int index) {
    const char *text = lua_tostring(call.L, index);
    if (strlen(text) != lua_rawlen(call.L, index)) call_error(call, "the JSON has a NUL byte");
    if (!queue->json->decode(call.L, text))
        call_error(call, "the data is %s", lua_tostring(call.L, -1));
    return text;
}

/* Reads the handler's name at `name`, and the data and options that follow it. */
static struct write read_job(struct call call, const struct lua_queue *queue, int name,
                             const struct field *fields, struct enqueue_options *options) {
    lua_State *L = call.L;
    int data = name + 1;
    if (lua_gettop(L) > data + 1) call_error(call, "too many arguments; put the data in one table");
    lua_settop(L, data + 1);
    struct write write = {WRITE_PUT, DUE_AFTER, .handler = check_handler(call, name)};
    read_fields(call, data + 1, "option", fields, options);
    if (options->key && lua_type(L, options->key) == LUA_TNUMBER)
        call_error(call, "the key must be a string, as in \"order:7\", since get, cancel and retry "
                         "take a number for a job's id");
    if (options->key) write.key = lua_queue_check_name(call, options->key, "the key");
    if (options->serial) write.serial = lua_queue_check_name(call, options->serial, "serial");
    write.priority = (int32_t)options->priority;
    write.keeps = options->if_exists == IF_EXISTS_KEEP;
    if (options->json && !lua_isnil(L, data)) call_error(call, "give the data or json, not both");
    write.data =
        options->json ? check_json(call, queue, options->json) : check_data(call, queue, data);
    return write;
}

static int store_one_shot(struct call call, struct lua_queue *queue, struct write write) {
    if (write.keeps && !write.key) call_error(call, "if_exists needs a key");
    return submit_write(call, queue, write);
}

static epoch_micros check_micros(struct call call, int index, const char *what, bool positive) {
    if (is_callable(call.L, index)) call_error(call, "%s comes first", what);
    lsched_nanos nanos = (positive ? check_positive_duration : check_duration)(call, index, what);
    return queue_delay(nanos);
}

static int store_recurring(struct call call, struct lua_queue *queue, int name,
                           struct write write) {
    write.kind = WRITE_DECLARE;
    if (!write.key) check_only_declaration(call, queue, name, &write);
    if (!write.key) write.key = write.handler;
    return submit_write(call, queue, write);
}

int lua_queue_submit(lua_State *L) {
    struct call call = {L, "queue:submit"};
    struct lua_queue *queue = lua_queue_check(call);
    return store_one_shot(call, queue,
                          read_job(call, queue, 2, JOB_OPTIONS, &(struct enqueue_options){0}));
}

int lua_queue_after(lua_State *L) {
    struct call call = {L, "queue:after"};
    struct lua_queue *queue = lua_queue_check(call);
    epoch_micros delay = check_micros(call, 2, "the delay", false);
    struct write write = read_job(call, queue, 3, JOB_OPTIONS, &(struct enqueue_options){0});
    write.due = delay;
    return store_one_shot(call, queue, write);
}

int lua_queue_at(lua_State *L) {
    struct call call = {L, "queue:at"};
    struct lua_queue *queue = lua_queue_check(call);
    struct enqueue_options options = {0};
    struct write write = read_job(call, queue, 3, AT_OPTIONS, &options);
    write.timing = DUE_AT;
    write.due = check_time(call, 2, options.tz ? check_zone(call, options.tz) : NULL);
    return store_one_shot(call, queue, write);
}

static bool is_duration(lua_State *L, int index) {
    if (lua_type(L, index) != LUA_TSTRING) return lua_type(L, index) == LUA_TNUMBER;
    return !lsched_parse_duration(lua_tostring(L, index), lua_rawlen(L, index), &(lsched_nanos){0});
}

static int every(struct call call, const char *what, const struct field *fields,
                 enum lsched_missed missed) {
    struct lua_queue *queue = lua_queue_check(call);
    int last = is_duration(call.L, 3) ? 3 : 2;
    epoch_micros period = check_micros(call, last, what, true),
                 initial = last == 2 ? period : check_micros(call, 2, "the initial delay", false);
    struct enqueue_options options = {.missed = missed};
    struct write write = read_job(call, queue, last + 1, fields, &options);
    write.due = initial;
    write.schedule = lua_pushfstring(call.L, "%s %s %I", strchr(call.name, ':') + 1,
                                     RECURRENCE_MISSED[options.missed], (lua_Integer)period);
    return store_recurring(call, queue, last + 1, write);
}

int lua_queue_every_rate(lua_State *L) {
    return every((struct call){L, "queue:every_rate"}, "the period", RATE_OPTIONS,
                 LSCHED_MISSED_ONCE);
}

int lua_queue_every_delay(lua_State *L) {
    return every((struct call){L, "queue:every_delay"}, "the delay", JOB_OPTIONS,
                 LSCHED_MISSED_ALL);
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
    check_fires(call, 2, &cron, zone,
                floor_divide(wall_clock_read(queue->scheduler->pool).time, CIVIL_MICROS));
    write.timing = DUE_BY_SCHEDULE;
    write.schedule = lua_pushfstring(L, "cron %s %s %s", RECURRENCE_MISSED[options.missed],
                                     calendar->zone_name(zone), lua_tostring(L, 2));
    return store_recurring(call, queue, 3, write);
}

/* ---- Mending ---- */

int lua_queue_cancel(lua_State *L) {
    struct call call = {L, "queue:cancel"};
    struct lua_queue *queue = lua_queue_check(call);
    struct write write = lua_queue_check_target(call);
    write.kind = WRITE_CANCEL;
    if (write.key) forget_declaration(queue, write.key);
    return submit_write(call, queue, write);
}

int lua_queue_retry(lua_State *L) {
    struct call call = {L, "queue:retry"};
    struct lua_queue *queue = lua_queue_check(call);
    bool is_for_all = lua_isnone(L, 2) || lua_istable(L, 2);
    struct write write = is_for_all ? (struct write){.handler = lua_queue_read_filter(call, 2)}
                                    : lua_queue_check_target(call);
    write.kind = is_for_all ? WRITE_REVIVE_ALL : WRITE_REVIVE;
    return submit_write(call, queue, write);
}

int lua_queue_purge(lua_State *L) {
    struct call call = {L, "queue:purge"};
    struct lua_queue *queue = lua_queue_check(call);
    struct write write = {WRITE_PURGE, .state = lua_queue_check_state(call, 2)};
    if (write.state == JOB_RUNNING) call_error(call, "running jobs cannot be purged; cancel each");
    write.handler = lua_queue_read_filter(call, 3);
    return submit_write(call, queue, write);
}

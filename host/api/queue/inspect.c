/* The methods that read a queue. */
#include "host/api/queue/request_wait.h"
#include "host/base/fields.h"

enum { DEFAULT_LIMIT = 100, MAX_LIMIT = 1000000 };

static const char *const STATE_NAMES[] = {"pending", "running", "dead", "done", NULL};
static const enum job_state STATES[] = {JOB_PENDING, JOB_RUNNING, JOB_DEAD, JOB_DONE};

enum job_state lua_queue_check_state(struct call call, int index) {
    return STATES[check_choice(call, index, "the state", STATE_NAMES)];
}

static int ask(struct call call, enum request_kind kind, struct write subject, int64_t limit,
               int (*answer)(lua_State *L, const struct request *request)) {
    struct request_wait *request_wait =
        request_wait_begin(call, lua_queue_check(call), kind, answer);
    request_wait->request->limit = limit;
    if (!request_add(request_wait->request, subject)) raise_no_memory(call.L);
    return request_wait_run(call.L, request_wait);
}

static int push_counts(lua_State *L, const struct request *request) {
    lua_createtable(L, 0, 3);
    set_integer(L, "pending", request->counts.pending);
    set_integer(L, "running", request->counts.running);
    set_integer(L, "dead", request->counts.dead);
    return 1;
}

int lua_queue_stats(lua_State *L) {
    struct call call = {L, "queue:stats"};
    lua_queue_check(call);
    struct write subject = {.handler = lua_queue_read_filter(call, 2)};
    return ask(call, REQUEST_COUNT, subject, 0, push_counts);
}

static void push_job(lua_State *L, const struct listed *job) {
    lua_createtable(L, 0, 8);
    set_integer(L, "id", job->id);
    set_integer(L, "attempts", job->attempts);
    set_integer(L, "priority", job->priority);
    set_text(L, "handler", job->handler);
    set_text(L, "json", job->data);
    set_text(L, "key", job->key);
    set_text(L, "serial", job->serial);
    set_text(L, "schedule", job->schedule);
    set_text(L, "error", job->error);
    set_time(L, "due", job->due);
    if (job->ended != CIVIL_NEVER) set_time(L, "ended", job->ended);
}

static int push_jobs(lua_State *L, const struct request *request) {
    lua_newtable(L);
    lua_Integer count = 0;
    for (const struct listed *job = request->listed; job; job = job->next) {
        push_job(L, job);
        lua_rawseti(L, -2, ++count);
    }
    return 1;
}

int lua_queue_list(lua_State *L) {
    struct call call = {L, "queue:list"};
    lua_queue_check(call);
    lua_settop(L, 4);
    struct write subject = {.state = lua_queue_check_state(call, 2)};
    bool has_no_limit = lua_istable(L, 3);
    lua_Integer limit = lua_isnil(L, 3) || has_no_limit ? DEFAULT_LIMIT : lua_tointeger(L, 3);
    if (limit < 1 || limit > MAX_LIMIT)
        call_error(call, "the limit must be a whole number from 1 to %d", MAX_LIMIT);
    subject.handler = lua_queue_read_filter(call, has_no_limit ? 3 : 4);
    return ask(call, REQUEST_LIST, subject, limit, push_jobs);
}

/* What is not JSON is left out. */
static void set_decoded(lua_State *L, const char *field, const char *text) {
    const struct lua_queue *queue = shareable_check(L, 1, &LUA_QUEUE_TYPE);
    if (!text) return;
    if (queue->json->decode(L, text))
        lua_setfield(L, -2, field);
    else
        lua_pop(L, 1);
}

static int push_whole_job(lua_State *L, const struct request *request) {
    const struct listed *job = request->listed;
    if (!job) {
        lua_pushnil(L);
        return 1;
    }
    push_job(L, job);
    for (size_t i = 0; STATE_NAMES[i]; i++)
        if (STATES[i] == job->state) set_text(L, "state", STATE_NAMES[i]);
    set_decoded(L, "data", job->data);
    set_decoded(L, "result", job->result);
    return 1;
}

int lua_queue_get(lua_State *L) {
    struct call call = {L, "queue:get"};
    lua_queue_check(call);
    return ask(call, REQUEST_GET, lua_queue_check_target(call), 0, push_whole_job);
}

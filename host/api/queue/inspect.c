/* The methods that read a queue. */
#include "host/api/queue/request_wait.h"
#include "host/base/fields.h"

enum { DEFAULT_LIMIT = 100, MAX_LIMIT = 1000000 };

static int push_counts(lua_State *L, const struct request *request) {
    lua_createtable(L, 0, 3);
    set_integer(L, "pending", request->counts.pending);
    set_integer(L, "running", request->counts.running);
    set_integer(L, "dead", request->counts.dead);
    return 1;
}

int lua_queue_stats(lua_State *L) {
    struct call call = {L, "queue:stats"};
    return request_wait_run(
        L, request_wait_begin(call, lua_queue_check(call), REQUEST_COUNT, push_counts));
}

static int push_jobs(lua_State *L, const struct request *request) {
    lua_newtable(L);
    lua_Integer count = 0;
    for (const struct listed *job = request->listed; job; job = job->next) {
        lua_createtable(L, 0, 8);
        set_integer(L, "id", job->id);
        set_integer(L, "attempts", job->attempts);
        set_text(L, "handler", job->handler);
        set_text(L, "json", job->data);
        set_text(L, "key", job->key);
        set_text(L, "schedule", job->schedule);
        set_text(L, "error", job->error);
        set_time(L, "due", job->due);
        lua_rawseti(L, -2, ++count);
    }
    return 1;
}

int lua_queue_list(lua_State *L) {
    static const char *const NAMES[] = {"pending", "running", "dead", NULL};
    static const enum job_state STATES[] = {JOB_PENDING, JOB_RUNNING, JOB_DEAD};
    struct call call = {L, "queue:list"};
    struct lua_queue *queue = lua_queue_check(call);
    lua_settop(L, 3);
    enum job_state state = STATES[check_choice(call, 2, "the state", NAMES)];
    lua_Integer limit = lua_isnil(L, 3) ? DEFAULT_LIMIT : lua_tointeger(L, 3);
    if (limit < 1 || limit > MAX_LIMIT)
        call_error(call, "the limit must be a whole number from 1 to %d", MAX_LIMIT);
    struct request_wait *request_wait = request_wait_begin(call, queue, REQUEST_LIST, push_jobs);
    request_wait->request->state = state;
    request_wait->request->limit = limit;
    return request_wait_run(L, request_wait);
}

#include "host/embed/call_jobs.h"

#include "core/base/nanos.h"
#include "host/api/api.h"
#include "host/copy/pack.h"
#include "host/embed/value.h"
#include "host/job/completion.h"

#include <stdlib.h>

struct call_job {
    struct call_jobs *jobs;
    struct call_job *next;
    uint64_t serial;
    enum lsched_call_status failure; /* what an error would mean */
    int task;                        /* a reference to its handle, or LUA_NOREF */
    struct watcher watcher;
};

static void fail(const struct call_job *call, const char *static_text) {
    calls_answer(call->jobs->calls, call->serial,
                 (struct call_answer){call->failure, {.error = static_text}});
}

/* Calls `function` with the call and the top `values`. If it raises, that is the answer. */
static bool attempt(lua_State *L, struct call_job *call, lua_CFunction function, int values) {
    lua_pushcfunction(L, function);
    lua_pushlightuserdata(L, call);
    lua_rotate(L, -values - 2, 2);
    if (lua_pcall(L, values + 1, 0, 0) == LUA_OK) return true;
    char *error = strdup(lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "the call failed");
    if (error)
        calls_answer(call->jobs->calls, call->serial,
                     (struct call_answer){call->failure, {.error = error, .memory = error}});
    else
        fail(call, lsched_strerror(LSCHED_NO_MEMORY));
    lua_pop(L, 1);
    return false;
}

static void free_call(lua_State *L, struct call_job *call) {
    if (call->watcher.job) {
        job_unwatch(&call->watcher);
        shareable_release(&call->watcher.job->base);
    }
    luaL_unref(L, LUA_REGISTRYINDEX, call->task);
    free(call);
}

/* ---- Starting ---- */

/* A closure in Lua, so that placement sees which function gets which arguments. */
static const char BINDER[] =
    "local function spread(list, i, n) if i <= n then return list[i], spread(list, i + 1, n) end "
    "end "
    "return function(fn, list, n) return function() return fn(spread(list, 1, n)) end end";

static void push_binder(lua_State *L) {
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, BINDER) != LUA_TNIL) return;
    lua_pop(L, 1);
    if (luaL_loadbuffer(L, BINDER, sizeof BINDER - 1, "=lsched_script_call") != LUA_OK)
        lua_error(L);
    lua_call(L, 0, 1);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, BINDER);
}

/* Pushes the arguments of sched.submit. */
static void push_job(lua_State *L, struct call_job *call, const struct call_request *request,
                     int functions) {
    lsched_nanos left = request->deadline - nanos_now();
    if (left <= 0) {
        call->failure = LSCHED_CALL_TIMED_OUT;
        luaL_error(L, "%s", CALL_TIMED_OUT_MESSAGE);
    }
    push_binder(L);
    lua_pushstring(L, request->name);
    if (lua_rawget(L, functions) != LUA_TFUNCTION) {
        call->failure = LSCHED_CALL_NOT_FOUND;
        luaL_error(L, "the table that the script returned has no function '%s'", request->name);
    }
    value_push(
        L, &(struct lsched_value){LSCHED_VALUE_LIST, request->count, .items = request->arguments});
    lua_pushinteger(L, (lua_Integer)request->count);
    lua_call(L, 3, 1);
    lua_createtable(L, 0, 2);
    set_text(L, "name", request->name);
    if (request->deadline == LSCHED_NEVER) return;
    lua_pushnumber(L, nanos_to_seconds(left));
    lua_setfield(L, -2, "timeout");
}

static int submit(lua_State *L) {
    enum { CALL = 1, REQUEST, FUNCTIONS, TASK };
    struct call_job *call = lua_touserdata(L, CALL);
    struct call_jobs *jobs = call->jobs;
    lua_pushboolean(L, false);
    call->task =
        luaL_ref(L, LUA_REGISTRYINDEX); /* now, so that nothing fails once there is a job */
    shareable_push(L, &jobs->host->default_scheduler->base);
    shareable_bind(L, api_submit_awaited, CALL_SCHEDULES);
    push_job(L, call, lua_touserdata(L, REQUEST), FUNCTIONS);
    calls_note_job(jobs->calls, call->serial, NULL);
    lua_call(L, 2, 1);
    struct job *job = shareable_check(L, TASK, &JOB_TYPE);
    shareable_retain(&job->base);
    lua_rawseti(L, LUA_REGISTRYINDEX, call->task);
    call->watcher = (struct watcher){.job = job, .waker = &jobs->waker};
    job_watch(&call->watcher);
    calls_note_job(jobs->calls, call->serial, job);
    return 0;
}

void call_jobs_start(lua_State *L, struct call_jobs *jobs, int functions) {
    const struct call_request *request;
    for (size_t most = jobs->calls->untaken;
         most > 0 && (request = calls_take(jobs->calls, jobs->host)); most--) {
        struct call_job blank = {jobs, jobs->running, request->serial, LSCHED_CALL_FAILED,
                                 .task = LUA_NOREF};
        struct call_job *call = malloc(sizeof *call);
        if (!call) {
            fail(&blank, lsched_strerror(LSCHED_NO_MEMORY));
            continue;
        }
        *call = blank;
        lua_pushlightuserdata(L, (void *)request);
        lua_pushvalue(L, functions);
        if (attempt(L, call, submit, 2))
            jobs->running = call;
        else
            free_call(L, call);
    }
}

/* ---- Answering ---- */

static bool is_timeout(lua_State *L, int error) {
    if (!lua_istable(L, error)) return false;
    lua_pushliteral(L, "kind");
    return lua_rawget(L, error) == LUA_TSTRING && strcmp(lua_tostring(L, -1), "timeout") == 0;
}

static int send_results(lua_State *L) {
    enum { CALL = 1, TASK, RESULTS };
    struct call_job *call = lua_touserdata(L, CALL);
    lua_rawgeti(L, LUA_REGISTRYINDEX, call->task);
    lua_getfield(L, TASK, "get");
    lua_pushvalue(L, TASK);
    if (lua_pcall(L, 1, LUA_MULTRET, 0) != LUA_OK) {
        if (is_timeout(L, RESULTS)) call->failure = LSCHED_CALL_TIMED_OUT;
        completion_push_description(L, RESULTS);
        return lua_error(L);
    }
    size_t most =
        host_setup_cap_memory(&call->jobs->host->setup, (lua_Integer)PACK_LIMIT_MEGABYTES << 20);
    struct lsched_value *values = value_copy_all(L, RESULTS, most);
    struct lsched_reply reply = {values, (size_t)(lua_gettop(L) - TASK), .memory = values};
    calls_answer(call->jobs->calls, call->serial, (struct call_answer){LSCHED_CALL_OK, reply});
    return 0;
}

bool call_jobs_have_ended(const struct call_jobs *jobs) {
    const struct call_job *call = jobs->running;
    while (call && !job_has_outcome(call->watcher.job)) call = call->next;
    return call != NULL;
}

void call_jobs_answer(lua_State *L, struct call_jobs *jobs, const char *why) {
    for (struct call_job **link = &jobs->running, *call; (call = *link);) {
        if (job_has_outcome(call->watcher.job)) {
            attempt(L, call, send_results, 0);
        } else if (why) {
            job_cancel(call->watcher.job, true);
            fail(call, why);
        } else {
            link = &call->next;
            continue;
        }
        *link = call->next;
        free_call(L, call);
    }
}

#include "host/embed/calls.h"

#include "core/base/thread.h"
#include "host/api/api.h"
#include "host/copy/pack.h"
#include "host/embed/value.h"
#include "host/job/completion.h"
#include "host/job/hooks.h"
#include "host/job/job_control.h"

#include <stdlib.h>

enum { MAX_ARGUMENTS = 250 };

static const char TIMED_OUT[] = "the call took longer than its timeout";

struct answer {
    enum lsched_call_status status;
    struct lsched_reply reply;
};

struct pending_call {
    TAILQ_ENTRY(pending_call) link;
    uint64_t serial;
    const char *name;
    const struct lsched_value *arguments;
    size_t count;
    lsched_nanos deadline;

    const struct host *taken_by;
    bool is_being_read; /* so its caller must stay */
    struct job *job;    /* with a reference, once it has one */

    pthread_cond_t changed;
    bool is_answered;
    struct answer answer;
};

/* What the script's thread keeps of one. */
struct ticket {
    struct calls *calls;
    uint64_t serial;
    enum lsched_call_status failure; /* what an error would mean */
};

void calls_open(struct calls *calls) {
    *calls = (struct calls){.lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&calls->pending);
}

void calls_close(struct calls *calls) {
    pthread_mutex_destroy(&calls->lock);
}

/* ---- Under the lock ---- */

static struct answer failure(enum lsched_call_status status, const char *static_text) {
    return (struct answer){status, {.error = static_text}};
}

static void settle(struct calls *calls, struct pending_call *call, struct answer answer) {
    TAILQ_REMOVE(&calls->pending, call, link);
    if (!call->taken_by) calls->untaken--;
    if (call->job) shareable_release(&call->job->base);
    call->answer = answer;
    call->is_answered = true;
    pthread_cond_signal(&call->changed);
}

static void settle_all(struct calls *calls, const struct host *taken_by, struct answer answer) {
    for (struct pending_call *call = TAILQ_FIRST(&calls->pending), *next; call; call = next) {
        next = TAILQ_NEXT(call, link);
        if (call->taken_by == taken_by) settle(calls, call, answer);
    }
}

/* NULL if its caller has gone. */
static struct pending_call *find(const struct ticket *ticket) {
    struct pending_call *call = TAILQ_FIRST(&ticket->calls->pending);
    while (call && call->serial != ticket->serial) call = TAILQ_NEXT(call, link);
    return call;
}

/* ---- The caller ---- */

static void await_answer(struct calls *calls, struct pending_call *call) {
    while (!call->is_answered) {
        if (nanos_now() < call->deadline) {
            thread_await(&call->changed, &calls->lock, call->deadline);
        } else if (call->is_being_read) {
            pthread_cond_wait(&call->changed, &calls->lock);
        } else {
            /* One that has begun is left to its own timeout, so that it is logged as such. */
            if (call->job && !call->job->running_in) job_cancel(call->job, false);
            settle(calls, call, failure(LSCHED_CALL_TIMED_OUT, TIMED_OUT));
        }
    }
}

enum lsched_call_status calls_make(struct calls *calls, const char *name,
                                   const struct lsched_value *arguments, size_t count,
                                   lsched_nanos timeout, struct lsched_reply *reply) {
    struct pending_call call = {.name = name,
                                .arguments = arguments,
                                .count = count,
                                .deadline = nanos_after(nanos_now(), timeout)};
    thread_init_condition(&call.changed);
    pthread_mutex_lock(&calls->lock);
    if (!name || (count > 0 && !arguments) || count > MAX_ARGUMENTS) {
        call.answer = failure(LSCHED_CALL_FAILED,
                              "a call needs a name, and an array of at most 250 arguments");
    } else if (calls->refusal) {
        call.answer = failure(LSCHED_CALL_NOT_FOUND, calls->refusal);
    } else {
        call.serial = ++calls->last_serial;
        TAILQ_INSERT_TAIL(&calls->pending, &call, link);
        calls->untaken++;
        vm_wake(&calls->host->root->vm);
        await_answer(calls, &call);
    }
    pthread_mutex_unlock(&calls->lock);
    pthread_cond_destroy(&call.changed);
    if (reply)
        *reply = call.answer.reply;
    else
        free(call.answer.reply.memory);
    return call.answer.status;
}

void lsched_script_free_reply(struct lsched_reply *reply) {
    free(reply->memory);
    *reply = (struct lsched_reply){0};
}

/* ---- Answering ---- */

static void answer(const struct ticket *ticket, struct answer answer) {
    pthread_mutex_lock(&ticket->calls->lock);
    struct pending_call *call = find(ticket);
    if (call) settle(ticket->calls, call, answer);
    pthread_mutex_unlock(&ticket->calls->lock);
    if (!call) free(answer.reply.memory);
}

/* Calls `function` with the ticket and the top `values`. If it raises, that is the answer. */
static void attempt(lua_State *L, struct ticket *ticket, lua_CFunction function, int values) {
    lua_pushcfunction(L, function);
    lua_pushlightuserdata(L, ticket);
    lua_rotate(L, -values - 2, 2);
    if (lua_pcall(L, values + 1, 0, 0) == LUA_OK) return;
    char *error = strdup(lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "the call failed");
    answer(ticket, error ? (struct answer){ticket->failure, {.error = error, .memory = error}}
                         : failure(ticket->failure, lsched_strerror(LSCHED_NO_MEMORY)));
    lua_pop(L, 1);
}

static bool is_timeout(lua_State *L, int error) {
    if (!lua_istable(L, error)) return false;
    lua_pushliteral(L, "kind");
    return lua_rawget(L, error) == LUA_TSTRING && strcmp(lua_tostring(L, -1), "timeout") == 0;
}

static int send_results(lua_State *L) {
    enum { TICKET = 1, TASK, RESULTS };
    struct ticket *ticket = lua_touserdata(L, TICKET);
    lua_getfield(L, TASK, "get");
    lua_pushvalue(L, TASK);
    if (lua_pcall(L, 1, LUA_MULTRET, 0) != LUA_OK) {
        if (is_timeout(L, RESULTS)) ticket->failure = LSCHED_CALL_TIMED_OUT;
        completion_push_description(L, RESULTS);
        return lua_error(L);
    }
    size_t most =
        host_setup_cap_memory(state_of(L)->vm.setup, (lua_Integer)PACK_LIMIT_MEGABYTES << 20);
    struct lsched_value *values = value_copy_all(L, RESULTS, most);
    answer(ticket,
           (struct answer){LSCHED_CALL_OK, {values, (size_t)(lua_gettop(L) - TASK), NULL, values}});
    return 0;
}

/* The upvalues are the calls, the serial and the task. */
static int on_done(lua_State *L) {
    struct ticket ticket = {lua_touserdata(L, lua_upvalueindex(1)),
                            (uint64_t)lua_tointeger(L, lua_upvalueindex(2)), LSCHED_CALL_FAILED};
    lua_pushvalue(L, lua_upvalueindex(3));
    attempt(L, &ticket, send_results, 1);
    return 0;
}

/* ---- Starting its job ---- */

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
static void push_job(lua_State *L, struct ticket *ticket, const struct pending_call *call,
                     int functions) {
    lsched_nanos left = call->deadline - nanos_now();
    if (left <= 0) {
        ticket->failure = LSCHED_CALL_TIMED_OUT;
        luaL_error(L, "%s", TIMED_OUT);
    }
    push_binder(L);
    lua_pushstring(L, call->name);
    if (lua_rawget(L, functions) != LUA_TFUNCTION) {
        ticket->failure = LSCHED_CALL_NOT_FOUND;
        luaL_error(L, "the table that the script returned has no function '%s'", call->name);
    }
    value_push(L, &(struct lsched_value){LSCHED_VALUE_LIST, call->count, .items = call->arguments});
    lua_pushinteger(L, (lua_Integer)call->count);
    lua_call(L, 3, 1);
    lua_createtable(L, 0, 2);
    set_text(L, "name", call->name);
    if (call->deadline == LSCHED_NEVER) return;
    lua_pushnumber(L, nanos_to_seconds(left));
    lua_setfield(L, -2, "timeout");
}

/* Lets its caller leave. `job` may be NULL. */
static void note_progress(const struct ticket *ticket, struct job *job) {
    pthread_mutex_lock(&ticket->calls->lock);
    struct pending_call *call = find(ticket);
    if (call) {
        if ((call->job = job)) shareable_retain(&job->base);
        call->is_being_read = false;
        if (nanos_now() >= call->deadline) pthread_cond_signal(&call->changed);
    }
    pthread_mutex_unlock(&ticket->calls->lock);
}

static int start_job(lua_State *L) {
    enum { TICKET = 1, CALL, FUNCTIONS, TASK };
    struct ticket *ticket = lua_touserdata(L, TICKET);
    shareable_push(L, &state_of(L)->host->default_scheduler->base);
    shareable_bind(L, api_submit_awaited, CALL_SCHEDULES);
    push_job(L, ticket, lua_touserdata(L, CALL), FUNCTIONS);
    note_progress(ticket, NULL);
    lua_call(L, 2, 1);
    struct job *job = shareable_check(L, TASK, &JOB_TYPE);
    note_progress(ticket, job);
    lua_pushlightuserdata(L, ticket->calls);
    lua_pushinteger(L, (lua_Integer)ticket->serial);
    lua_pushvalue(L, TASK);
    lua_pushcclosure(L, on_done, 3);
    hooks_on_done(L, job);
    return 0;
}

static struct pending_call *take_next(struct calls *calls, const struct host *host) {
    pthread_mutex_lock(&calls->lock);
    struct pending_call *call = calls->host == host ? TAILQ_FIRST(&calls->pending) : NULL;
    while (call && call->taken_by) call = TAILQ_NEXT(call, link);
    if (call) {
        call->taken_by = host;
        call->is_being_read = true;
        calls->untaken--;
    }
    pthread_mutex_unlock(&calls->lock);
    return call;
}

void calls_take(lua_State *L, struct calls *calls, struct host *host, int functions) {
    struct pending_call *call;
    for (size_t most = calls->untaken; most > 0 && (call = take_next(calls, host)); most--) {
        lua_pushlightuserdata(L, call);
        lua_pushvalue(L, functions);
        attempt(L, &(struct ticket){calls, call->serial, LSCHED_CALL_FAILED}, start_job, 2);
    }
}

/* ---- As hosts come and go ---- */

void calls_direct(struct calls *calls, struct host *host) {
    pthread_mutex_lock(&calls->lock);
    calls->host = host;
    calls->refusal = NULL;
    pthread_mutex_unlock(&calls->lock);
}

void calls_refuse(struct calls *calls, const struct host *host, const char *why) {
    pthread_mutex_lock(&calls->lock);
    if (calls->host == host) {
        calls->refusal = why;
        settle_all(calls, NULL, failure(LSCHED_CALL_NOT_FOUND, why));
    }
    pthread_mutex_unlock(&calls->lock);
}

void calls_forget(struct calls *calls, const struct host *host) {
    pthread_mutex_lock(&calls->lock);
    settle_all(calls, host, failure(LSCHED_CALL_FAILED, "the script ended during the call"));
    pthread_mutex_unlock(&calls->lock);
}

/* The methods of a task. */
#include "api/api.h"

#include "api/calendar.h"
#include "runtime/activation.h"
#include "runtime/feed.h"
#include "runtime/result.h"
#include "runtime/wait.h"

static struct job *check_job(lua_State *L) {
    return shareable_check(L, 1, &JOB_TYPE);
}

static const char *state_name(const struct job *job) {
    bool ended = job->ended;
    enum outcome outcome = job->outcome;
    if (outcome == OUTCOME_CANCELLED) return "cancelled";
    if (ended) return outcome == OUTCOME_DONE ? "done" : "failed";
    if (job->running_in) return "running";
    return job->pauses > 0 ? "paused" : "pending";
}

/* A finaliser may hold a handle that has been given up, but only once its task has ended. */
static bool cancel_handle(lua_State *L, bool interrupt) {
    struct shareable *object = shareable_test(L, 1);
    luaL_argexpected(L, object ? object->type == &JOB_TYPE : shareable_was_handle(L, 1), 1,
                     JOB_TYPE.name);
    return object && job_cancel((struct job *)object, interrupt);
}

static int cancel(lua_State *L) {
    lua_pushboolean(L, cancel_handle(L, lua_toboolean(L, 2)));
    return 1;
}

static int close_handle(lua_State *L) {
    cancel_handle(L, false);
    return 0;
}

/* ---- Steering. Each returns whether it changed anything. ---- */

static int push_change(lua_State *L, enum lsched_status status) {
    if (status == LSCHED_NO_MEMORY) raise_no_memory(L);
    lua_pushboolean(L, status == LSCHED_OK);
    return 1;
}

static int pause_job(lua_State *L) {
    return push_change(L, job_set_paused(check_job(L), true));
}

static int resume_job(lua_State *L) {
    return push_change(L, job_set_paused(check_job(L), false));
}

static int trigger(lua_State *L) {
    const struct job *job = check_job(L);
    return push_change(L, lsched_trigger(job->scheduler->pool, job->id));
}

static int reschedule(lua_State *L) {
    struct job *job = check_job(L);
    lsched_nanos delay = check_duration((struct call){L, "task:reschedule"}, 2, "the delay");
    if (appointment_of(job)) return push_change(L, appointment_move(job, delay));
    return push_change(L, lsched_reschedule(job->scheduler->pool, job->id, delay));
}

/* ---- Waiting ---- */

static bool has_outcome(struct wait *wait) {
    return job_has_outcome(wait->watchers[0].job);
}

static int push_outcome(lua_State *L, struct job *job) {
    if (job->outcome == OUTCOME_DONE) return result_push(L, job, 1);
    return result_raise(L, job, 1);
}

static int finish_get(lua_State *L, struct wait *wait, bool over) {
    struct job *job = wait->watchers[0].job;
    if (over) return push_outcome(L, job);
    lua_pushfstring(L, "timed out waiting for task \"%s\"", job->name->bytes);
    push_error_of_kind(L, "timeout");
    return lua_error(L);
}

static struct wait *wait_for(struct call call, struct job *job, lsched_nanos timeout) {
    const struct activation *current = state_of(call.L)->current;
    if (timeout == LSCHED_NEVER && current && current->job == job)
        call_error(call, "task \"%s\" would wait for itself for ever", job->name->bytes);
    struct wait *wait = wait_begin(call.L, job->scheduler, timeout, 1);
    wait_watch(call.L, wait, job);
    return wait;
}

static int get(lua_State *L) {
    struct call call = {L, "task:get"};
    struct job *job = check_job(L);
    lsched_nanos timeout = optional_timeout(call, 2);
    if (job_has_outcome(job)) return push_outcome(L, job);
    struct wait *wait = wait_for(call, job, timeout);
    wait->is_over = has_outcome;
    wait->finish = finish_get;
    return wait_run(L, wait);
}

static int wait_to_end(lua_State *L) {
    struct call call = {L, "task:wait"};
    struct job *job = check_job(L);
    struct wait *wait = wait_for(call, job, optional_timeout(call, 2));
    wait->is_over = wait_has_ended;
    wait->finish = wait_push_over;
    return wait_run(L, wait);
}

/* ---- Looking ---- */

static int state(lua_State *L) {
    lua_pushstring(L, state_name(check_job(L)));
    return 1;
}

void handle_push_info(lua_State *L, struct job *job) {
    static const char *const KINDS[] = {"after", "every_rate", "every_delay"};
    static const char *const PLACEMENTS[] = {"home", "any", "pinned"};
    lua_createtable(L, 0, 10);
    text_push(L, job->name);
    lua_setfield(L, -2, "name");
    lua_pushstring(L, feed_of(job) ? "handler" : KINDS[job->kind]);
    lua_setfield(L, -2, "kind");
    lua_pushstring(L, state_name(job));
    lua_setfield(L, -2, "state");
    enum placement placement = job->placement; /* GCC 12 reads an atomic subscript plainly */
    lua_pushstring(L, PLACEMENTS[placement]);
    lua_setfield(L, -2, "placement");
    lua_pushinteger(L, (lua_Integer)job->runs);
    lua_setfield(L, -2, "runs");
    lua_pushinteger(L, (lua_Integer)job->annex->failures);
    lua_setfield(L, -2, "failures");
    lua_pushinteger(L, job->policy ? job->policy->attempt : 1);
    lua_setfield(L, -2, "attempt");
    result_push_last_error(L, job);
    lua_setfield(L, -2, "last_error");
    if (job->kind != LSCHED_ONCE && !feed_of(job)) {
        push_duration(L, job->annex->period);
        lua_setfield(L, -2, "period");
    }
    lsched_nanos due;
    if (job->outcome == OUTCOME_NONE && lsched_due(job->scheduler->pool, job->id, &due)) {
        push_duration(L, due);
        lua_setfield(L, -2, "due");
    }
    if (appointment_of(job)) calendar_describe(L, job);
}

static int info(lua_State *L) {
    handle_push_info(L, check_job(L));
    return 1;
}

static int to_string(lua_State *L) {
    const struct job *job = check_job(L);
    lua_pushfstring(L, "task \"%s\" (%s)", job->name->bytes, state_name(job));
    return 1;
}

static const luaL_Reg METHODS[] = {
    {"cancel", cancel},     {"get", get},         {"wait", wait_to_end},
    {"state", state},       {"info", info},       {"pause", pause_job},
    {"resume", resume_job}, {"trigger", trigger}, {"reschedule", reschedule},
    {NULL, NULL},
};

static const luaL_Reg METAMETHODS[] = {
    {"__close", close_handle},
    {"__tostring", to_string},
    {NULL, NULL},
};

const struct shareable_type JOB_TYPE = {.name = "task",
                                        .methods = METHODS,
                                        .metamethods = METAMETHODS,
                                        .user_values = 1,
                                        .awaitable = true,
                                        .on_crossing = result_on_crossing,

                                        .destroy = job_destroy};

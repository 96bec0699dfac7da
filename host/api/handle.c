/* The methods of a task. */
#include "host/api/api.h"

#include "host/job/activation.h"
#include "host/job/job_table.h"
#include "host/job/result.h"
#include "host/job/task_info.h"
#include "host/job/tombstone.h"
#include "host/job/wait.h"
#include "host/vm/error.h"

static struct job *check_job(lua_State *L) {
    return shareable_check(L, 1, &JOB_TYPE);
}

/* The same, but NULL for a tombstone with that outcome, which needs no job. */
static struct job *check_job_unless(lua_State *L, enum outcome outcome, enum outcome other) {
    const handle_word *handle = shareable_handle(L, 1);
    struct shareable *object = handle ? handle_object(*handle) : NULL;
    if (object) job_prefetch((struct job *)object);
    if (object && object->type == &JOB_TYPE) return (struct job *)object;
    enum outcome found = handle ? tombstone_outcome(*handle) : OUTCOME_NONE;
    return found == outcome || found == other ? NULL : check_job(L);
}

static bool cancel_handle(lua_State *L, bool interrupt) {
    struct job *job = check_job_unless(L, OUTCOME_DONE, OUTCOME_CANCELLED);
    if (!job) return false;
    job_table_prefetch(state_find(L), job);
    return job_cancel(job, interrupt);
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
    enum lsched_status status = lsched_reschedule(job->scheduler->pool, job->id, delay);
    job_note_change(job);
    return push_change(L, status);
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
    const struct activation *current = state_current(state_of(call.L));
    if (timeout == LSCHED_NEVER && current && current->job == job)
        call_error(call, "task \"%s\" would wait for itself for ever", job->name->bytes);
    struct wait *wait = wait_begin(call.L, job->scheduler, timeout, 1);
    wait_watch(wait, job);
    return wait;
}

static int get(lua_State *L) {
    struct call call = {L, "task:get"};
    struct job *job = check_job_unless(L, OUTCOME_DONE, OUTCOME_DONE);
    lsched_nanos timeout = optional_timeout(call, 2);
    if (!job) return result_push_from_tombstone(L, 1);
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
    lua_pushstring(L, task_state_name(check_job(L)));
    return 1;
}

static int info(lua_State *L) {
    struct job *job = check_job(L);
    struct task_info description = task_info_of(job);
    task_info_push(L, &description);
    result_push_last_error(L, job);
    lua_setfield(L, -2, "last_error");
    return 1;
}

static int to_string(lua_State *L) {
    const struct job *job = check_job(L);
    lua_pushfstring(L, "task \"%s\" (%s)", job->name->bytes, task_state_name(job));
    return 1;
}

static const luaL_Reg METHODS[] = {
    {"cancel", cancel},       {"get", get},         {"wait", wait_to_end},
    {"state", state},         {"info", info},       {"pause", pause_job},
    {"resume", resume_job},   {"trigger", trigger}, {"reschedule", reschedule},
    {"on_done", api_on_done}, {NULL, NULL},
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
                                        .push_kept = job_table_push_kept,
                                        .push_future = result_push_future,
                                        .on_crossing = result_on_crossing,
                                        .restore = tombstone_restore,
                                        .destroy = job_destroy};

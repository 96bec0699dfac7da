#include "host/api/queue/stored_job.h"

#include "core/queue/queue_trigger.h"
#include "host/job/activation.h"
#include "host/job/completion.h"
#include "host/job/host.h"
#include "host/job/job_control.h"
#include "host/vm/interrupt.h"
#include "host/vm/log.h"

/* Each C function here is bound to the scheduler, so that it crosses, and has the JSON module. */
#define JSON_UPVALUE lua_upvalueindex(3)

struct run {
    struct job *task;
    struct trigger *trigger;
    const struct claim *claim; /* NULL outside a handler's run */
};

static struct run current_run(lua_State *L) {
    const struct activation *current = state_current(state_of(L));
    if (!current) return (struct run){0};
    struct trigger *trigger = current->job->extra->trigger;
    return (struct run){current->job, trigger, queue_trigger_claim(trigger)};
}

static struct run check_run(lua_State *L) {
    struct run run = current_run(L);
    if (!run.claim)
        call_error((struct call){L, "queue:handle"},
                   "a handler can be called only by its own task");
    return run;
}

/* Raises the message on top, with no retry to follow. */
static int fail_for_good(lua_State *L, struct run run) {
    size_t length;
    const char *error = lua_tolstring(L, -1, &length);
    queue_trigger_fail(run.trigger, error, length);
    run.task->options->retry.attempts = 1;
    return lua_error(L);
}

/* ---- Arguments and the result ---- */

static void push_job(lua_State *L, const struct claim *claim) {
    lua_createtable(L, 0, 4 + (claim->key != NULL) + (claim->serial != NULL));
    set_integer(L, "id", claim->dead_job ? claim->dead_job : claim->id);
    set_integer(L, "attempt", claim->attempt);
    set_integer(L, "fence", claim->fence);
    set_time(L, "due", claim->slot);
    if (claim->key) set_text(L, "key", claim->key);
    if (claim->serial) set_text(L, "serial", claim->serial);
    if (!claim->completes_batch) return;
    lua_createtable(L, 0, 3);
    set_integer(L, "succeeded", claim->batch.succeeded);
    set_integer(L, "dead", claim->batch.dead);
    set_integer(L, "cancelled", claim->batch.cancelled);
    lua_setfield(L, -2, "batch");
}

/* The data and the job; and its error, if this run is for on_dead. */
static int push_arguments(lua_State *L) {
    struct run run = check_run(L);
    const struct claim *claim = run.claim;
    const struct json_module *json = lua_touserdata(L, JSON_UPVALUE);
    if (!claim->data || !*claim->data) {
        lua_pushnil(L);
    } else if (!json->decode(L, claim->data)) {
        lua_pushfstring(L, "its data is %s", lua_tostring(L, -1));
        if (!claim->dead_job) return fail_for_good(L, run);
        lua_pushnil(L);
    }
    push_job(L, claim);
    if (!claim->dead_job) return 2;
    set_text(L, "key", claim->former_key);
    set_text(L, "serial", claim->former_serial);
    lua_pushvalue(L, -2);
    lua_setfield(L, -2, "data");
    lua_pushstring(L, claim->cause_of_death ? claim->cause_of_death : "");
    return 3;
}

/* The job has done its work, so a result that cannot be stored does not fail it. */
static int keep_result(lua_State *L) {
    struct run run = check_run(L);
    const struct json_module *json = lua_touserdata(L, JSON_UPVALUE);
    if (lua_isnoneornil(L, 1)) return 0;
    const char *problem = NULL;
    if (!json->encode(L, 1)) {
        problem = lua_pushfstring(L, "its result was not kept: %s", lua_tostring(L, -1));
        log_printf(&state_of(L)->host->setup, LSCHED_LOG_WARNING, run.task->name,
                   "returned a result that cannot be kept: %s", lua_tostring(L, -2));
    }
    if (!queue_trigger_set_result(run.trigger, problem ? NULL : lua_tostring(L, -1), problem))
        raise_no_memory(L);
    return 0;
}

/* ---- Methods ---- */

static struct run check_method(struct call call) {
    lua_State *L = call.L;
    struct run run = current_run(L);
    if (!lua_istable(L, 1)) call_error(call, "call it with a colon, not a dot");
    lua_getfield(L, 1, "id");
    lua_getfield(L, 1, "fence");
    if (!run.claim || lua_tointeger(L, -2) != run.claim->id ||
        lua_tointeger(L, -1) != run.claim->fence)
        call_error(call, "only the job's own handler can call it, while that attempt lasts");
    lua_pop(L, 2);
    return run;
}

/* An interrupt cannot be caught, and is not a failure. */
static int snooze(lua_State *L) {
    struct call call = {L, "job:snooze"};
    struct run run = check_method(call);
    queue_trigger_snooze(run.trigger, check_duration(call, 2, "the delay"));
    job_interrupt_run(run.task);
    interrupt_check(L, &state_of(L)->vm);
    return 0;
}

static int fail(lua_State *L) {
    struct run run = check_method((struct call){L, "job:fail"});
    if (lua_isnoneornil(L, 2))
        lua_pushliteral(L, "its handler called job:fail");
    else
        completion_push_description(L, 2);
    return fail_for_good(L, run);
}

/* ---- The tasks' function ---- */

static void push_bound(lua_State *L, struct lua_queue *queue, lua_CFunction function) {
    shareable_push(L, &queue->scheduler->base);
    lua_pushinteger(L, CALL_PLAIN);
    lua_pushlightuserdata(L, (void *)queue->json);
    lua_pushcclosure(L, function, 3);
}

/* In Lua, so that placement sees what is called, as it does for any job's function. */
static const char SOURCE[] =
    "local handler, on_dead, keep_result, arguments, snooze, fail = ... "
    "local setmetatable, JOB = setmetatable, { __index = { snooze = snooze, fail = fail } } "
    "return function() "
    "  local data, job, cause_of_death = arguments() "
    "  if cause_of_death then return on_dead and on_dead(job, cause_of_death) end "
    "  if keep_result then return keep_result(handler(data, setmetatable(job, JOB))) end "
    "  return handler(data, setmetatable(job, JOB)) "
    "end";

void stored_job_push_function(lua_State *L, struct lua_queue *queue, bool keeps_results,
                              int handler, int on_dead) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    if (luaL_loadbuffer(L, SOURCE, sizeof SOURCE - 1, "=queue") != LUA_OK) lua_error(L);
    lua_pushvalue(L, handler);
    on_dead ? lua_pushvalue(L, on_dead) : lua_pushnil(L);
    keeps_results ? push_bound(L, queue, keep_result) : lua_pushnil(L);
    push_bound(L, queue, push_arguments);
    push_bound(L, queue, snooze);
    push_bound(L, queue, fail);
    lua_call(L, 6, 1);
}

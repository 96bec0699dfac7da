/* The calls that make a task. */
#include "host/api/api.h"

#include "core/base/nanos.h"
#include "host/api/calendar.h"
#include "host/api/exec_command.h"
#include "host/api/job_create.h"
#include "host/dispatch/dispatch_run.h"
#include "host/dispatch/hold_back.h"
#include "host/job/call_site.h"
#include "host/job/hooks.h"
#include "host/job/host.h"
#include "host/job/job_table.h"
#include "host/job/reload_hooks.h"
#include "host/job/run.h"

#include <string.h>

/* Replaces the request's function and options with what the decorate hook makes of them. It gets
 * a copy of the options, since the caller may give the same table to other tasks. */
static void decorate(const struct job_request *request, struct scheduler *scheduler) {
    lua_State *L = request->call.L;
    int options = request->function + 1;
    if (!lua_isnil(L, options) && !lua_istable(L, options)) return; /* which is refused later */
    if (!hooks_push(L, scheduler, HOOK_DECORATE)) return;
    lua_pushvalue(L, request->function);
    lua_newtable(L);
    if (lua_istable(L, options)) {
        if (lua_getmetatable(L, options)) lua_setmetatable(L, -2);
        for (lua_pushnil(L); lua_next(L, options); lua_rawset(L, -4)) {
            lua_pushvalue(L, -2);
            lua_insert(L, -2);
        }
    }
    lua_copy(L, -1, options);
    lua_call(L, 2, 1);
    check_callable(request->call, -1, "what decorate returns");
    lua_replace(L, request->function);
}

static void read_spec(const struct job_request *request, struct job_spec *spec) {
    lua_State *L = request->call.L;
    struct scheduler *scheduler = spec->scheduler = api_scheduler(L);
    struct state *root = scheduler->host->root;
    struct state *state = spec->home = L == root->vm.main ? root : state_of(L);
    check_callable(request->call, request->function, "the job");
    int options = request->function + 1, given = lua_gettop(L);
    if (given > options)
        call_error(request->call, "too many arguments; a job takes what it needs by capturing it");
    if (given < options) lua_pushnil(L);
    if (!state->vm.L) call_error(request->call, "this worker is stopping");
    if (state->scheduler && state->scheduler != scheduler)
        call_error(request->call, "a job on a worker cannot schedule on another scheduler; give "
                                  "this job on = \"home\"");

    bool decorated = hooks_have(&scheduler->hooks, HOOK_DECORATE);
    spec->undecorated = request->function;
    if (decorated) {
        lua_pushvalue(L, request->function);
        spec->undecorated = lua_gettop(L);
        decorate(request, scheduler);
    }
    options_read(request->call, decorated || given == options ? options : 0, request->kind,
                 request->on_calendar, scheduler, &spec->options);
    if (!spec->options.name) spec->options.name = exec_command_push_name(L, spec->undecorated);
    spec->name = spec->options.name;
    if (decorated && !spec->name) {
        text_push(L, call_site_find(L, state->call_sites, spec->undecorated)->name);
        spec->name = lua_gettop(L);
    }
}

static void describe_task(const struct job_request *request, const struct job_spec *spec,
                          struct job *job, struct lsched_task *task) {
    static const struct lsched_task JOB = {.fn = dispatch_run, .release = dispatch_release};
    memcpy(task, &JOB, sizeof *task);
    task->data = job;
    task->kind = request->kind;
    task->delay = request->delay;
    task->period = request->period;
    task->place = job->stage > STAGE_HOME ? LSCHED_ANY : spec->home->vm.place;
    if (spec->home->host->dry_run) task->place = LSCHED_HOME;
    if (request->new_trigger) return; /* which applies the rest */
    task->missed = (enum lsched_missed)spec->options.missed;
    task->jitter = spec->options.jitter;
}

int api_schedule(const struct job_request *request) {
    lua_State *L = request->call.L;
    struct job_spec spec;
    read_spec(request, &spec);
    job_table_drain(L, spec.home);

    /* Copying takes time, and deadlines count from the call. */
    lsched_nanos called = request->delay > 0 && spec.options.on == ON_WORKER ? nanos_now() : 0;
    struct job *job = job_create(request, &spec);
    struct lsched_task task;
    describe_task(request, &spec, job, &task);
    if (called && task.delay != LSCHED_NEVER) task.delay -= nanos_now() - called;

    struct schedule_args args = {spec.undecorated, spec.options.name != 0, request->delay,
                                 spec.options.missed_given};
    bool held_back = job->stage == STAGE_EARLY && hold_back_wanted(job, &task);
    if (held_back) task.place = LSCHED_HOME;
    enum lsched_status status = reload_hooks_schedule(L, job, &task, args);
    if (held_back) task.place = LSCHED_ANY;
    if (held_back && status == LSCHED_OK) hold_back_start(job);
    return status == LSCHED_OK ? 1 : rejection_apply(request->call, job, &task, args, status);
}

static void check_order(struct call call, const char *first) {
    if (lua_istable(call.L, 1) && lua_getfield(call.L, 1, "every_rate") != LUA_TNIL)
        call_error(call, "call it with a dot, not a colon");
    if (lua_istable(call.L, 1)) lua_pop(call.L, 1);
    if (first && is_callable(call.L, 1))
        call_error(call, "the %s comes first, then the function: %s(%s, fn)", first, call.name,
                   first);
}

int api_after(lua_State *L) {
    struct job_request request = {{L, "sched.after"}, .function = 2};
    if (lua_type(L, 1) != LUA_TNUMBER) check_order(request.call, "delay");
    request.delay = check_duration(request.call, 1, "the delay");
    return api_schedule(&request);
}

int api_submit(lua_State *L) {
    struct job_request request = {{L, "sched.submit"}, .function = 1};
    check_order(request.call, NULL);
    return api_schedule(&request);
}

int api_submit_awaited(lua_State *L) {
    return api_schedule(
        &(struct job_request){{L, "sched.submit"}, .function = 1, .is_awaited = true});
}

static int every(struct call call, enum lsched_kind kind, const char *noun, const char *what) {
    check_order(call, noun);
    int period = lua_isstring(call.L, 2) ? 2 : 1;
    struct job_request request = {call, kind, .function = period + 1};
    if (period == 2) request.delay = check_duration(call, 1, "the initial delay");
    request.period = check_positive_duration(call, period, what);
    if (period == 1) request.delay = request.period;
    return api_schedule(&request);
}

int api_every_rate(lua_State *L) {
    return every((struct call){L, "sched.every_rate"}, LSCHED_FIXED_RATE, "period", "the period");
}

int api_every_delay(lua_State *L) {
    return every((struct call){L, "sched.every_delay"}, LSCHED_FIXED_DELAY, "delay", "the delay");
}

int api_at(lua_State *L) {
    struct job_request request = {
        {L, "sched.at"}, .function = 2, .on_calendar = true, .new_trigger = calendar_at};
    check_order(request.call, "time");
    return api_schedule(&request);
}

int api_cron(lua_State *L) {
    struct job_request request = {{L, "sched.cron"},
                                  LSCHED_RECURRING,
                                  .function = 2,
                                  .on_calendar = true,
                                  .new_trigger = calendar_cron};
    check_order(request.call, "expression");
    return api_schedule(&request);
}

/* The calls that make a task. */
#include "api/api.h"

#include "api/calendar.h"
#include "api/options.h"
#include "nanos.h"
#include "placement/plan.h"
#include "runtime/activation.h"
#include "runtime/colony.h"
#include "runtime/departure.h"
#include "runtime/host.h"
#include "runtime/household.h"
#include "runtime/naming.h"
#include "runtime/overseer.h"
#include "runtime/run.h"

#include <string.h>

struct request {
    struct call call;
    enum lsched_kind kind;
    lsched_nanos delay, period;
    int function; /* its options follow it */
    bool on_calendar;
    struct feed *feed;
};

/* Replaces the request's function with what the decorate hook makes of it. */
static void decorate(const struct request *request, struct scheduler *scheduler) {
    lua_State *L = request->call.L;
    if (!hooks_push(L, scheduler, HOOK_DECORATE)) return;
    lua_pushvalue(L, request->function);
    if (lua_istable(L, request->function + 1))
        lua_pushvalue(L, request->function + 1);
    else
        lua_newtable(L);
    lua_call(L, 2, 1);
    check_callable(request->call, -1, "what decorate returns");
    lua_replace(L, request->function);
}

/* ---- Jobs scheduled by jobs ---- */

static void make_room_for_child(lua_State *L, struct activation *parent, struct job *child) {
    child->born_in_job = true;
    if (child->stage == STAGE_EARLY) return;
    vector_reserve(L, parent->children, 1);
    if (activation_heritage(parent).cargo.parcel) {
        struct annex *annex = job_annex(L, child);
        annex->heritage = allocate(L, sizeof *annex->heritage);
    }
}

static void adopt_child(struct activation *parent, struct job *child) {
    if (child->annex->heritage) {
        *child->annex->heritage = activation_heritage(parent);
        parcel_retain(child->annex->heritage->cargo.parcel);
        if (child->annex->heritage->colony) colony_join(child->annex->heritage->colony);
    }
    if (!parent->on_copy || parent->children_stay || child->stage > STAGE_HOME) return;
    shareable_retain(&child->base);
    parent->children.items[parent->children.count++] = child;
}

/* ---- Making the job ---- */

/* What has been decided before the job exists. */
struct draft {
    struct scheduler *scheduler;
    struct options options;
    int name;       /* a stack index, if it has other than the default of its function */
    bool may_leave; /* at the call */
    bool has_annex;
    lsched_nanos first; /* by the calendar */
};

static struct job *create(struct state *state, const struct request *request,
                          const struct draft *draft, const struct stencil_values *values) {
    size_t tail = draft->has_annex ? sizeof(struct annex) : values->size;
    struct job *job = job_new(request->call.L, state, draft->scheduler, tail);
    job->kind = (uint8_t)request->kind;
    job->asked_home = draft->options.on == ON_HOME;
    if (job->asked_home) job->stage = STAGE_HOME;
    if (!draft->has_annex) {
        memcpy(job->tail, values->bytes, tail);
        return job;
    }
    struct annex *annex = (struct annex *)job->tail;
    *annex = (struct annex){.times = (uint64_t)draft->options.times,
                            .period = request->period,
                            .stop_on_error = draft->options.stop_on_error};
    job->annex = annex;
    return job;
}

/* All that can raise once the job exists. */
static void furnish(struct job *job, const struct request *request, struct draft *draft) {
    lua_State *L = request->call.L;
    struct options *options = &draft->options;
    if (draft->name) job->name = text_new(L, draft->name);
    if (options->group) job->annex->group = text_new(L, options->group);
    job->policy = options_new_policy(L, options);
    if (request->on_calendar) draft->first = calendar_enter(request->call, job, options);
    if (draft->may_leave) departure_prepare(L, job, request->function, options->on == ON_WORKER);
    if (job->home->current) make_room_for_child(L, job->home->current, job);
}

/* Pushes its handle. Most jobs need no furnishing, and so no finaliser to guard them meanwhile. */
static struct job *enlist(struct state *state, const struct request *request, struct draft *draft) {
    lua_State *L = request->call.L;
    household_push_blank(L, &state->household);
    int handle = lua_gettop(L);
    bool furnishes = !lua_isnil(L, request->function + 1) || draft->name || draft->may_leave ||
                     request->on_calendar || request->feed || state->current;
    struct shareable **guard = furnishes ? shareable_new_handle(L, &JOB_TYPE) : NULL;

    struct stencil_values values;
    struct stencil *stencil = draft->has_annex || draft->may_leave || request->on_calendar
                                  ? NULL
                                  : stencil_find(L, state, request->function, &values);
    struct text *name = NULL;
    if (draft->name)
        lua_pushvalue(L, draft->name);
    else
        name = stencil ? stencil_push_name(L, stencil)
                       : naming_push_default(L, state, request->function);
    if (!stencil) {
        values.size = 0;
        lua_pushvalue(L, request->function);
        lua_setiuservalue(L, handle, 1);
    }

    if (!guard) household_reserve(L, &state->household, handle, stencil);
    struct job *job = create(state, request, draft, &values);
    job->name = text_retain(name);
    if (guard) {
        *guard = &job->base;
        furnish(job, request, draft);
        lua_settop(L, handle + 2);
        household_reserve(L, &state->household, handle, stencil);
        *guard = NULL;
        lua_pop(L, 1);
    }
    if (stencil) stencil_adopt(stencil, job);
    household_enter(L, handle, job);
    return job;
}

/* ---- Scheduling ---- */

static struct draft read_draft(const struct request *request, struct state *state) {
    lua_State *L = request->call.L;
    struct scheduler *scheduler = api_scheduler(L);
    check_callable(request->call, request->function, "the job");
    if (lua_gettop(L) > request->function + 1)
        call_error(request->call, "too many arguments; a job takes what it needs by capturing it");
    lua_settop(L, request->function + 1);
    struct draft draft = {.scheduler = scheduler,
                          .options = options_read(request->call, request->function + 1,
                                                  request->kind, request->on_calendar, scheduler)};
    const struct options *options = &draft.options;
    draft.options.feed = request->feed;
    if (!state->L) call_error(request->call, "this worker is stopping");
    if (state->scheduler && state->scheduler != scheduler)
        call_error(request->call, "a job on a worker cannot schedule on another scheduler; give "
                                  "this job on = \"home\"");
    draft.name = options->name;
    if (hooks_have(&scheduler->hooks, HOOK_DECORATE)) {
        if (!draft.name) naming_push_default(L, state, request->function);
        if (!draft.name) draft.name = lua_gettop(L);
        decorate(request, scheduler);
    }
    draft.has_annex = request->kind != LSCHED_ONCE || options->group;
    draft.may_leave =
        options->on == ON_WORKER || (options->on != ON_HOME && !options->group &&
                                     plan_may_be_libraries_only(L, request->function));
    return draft;
}

static int schedule(const struct request *request) {
    lua_State *L = request->call.L;
    struct state *state = state_of(L);
    struct draft draft = read_draft(request, state);
    const struct options *options = &draft.options;
    household_drain(L, state);

    lsched_nanos called = request->delay > 0 && options->on == ON_WORKER ? nanos_now() : 0;
    struct job *job = enlist(state, request, &draft);
    if (state->current) adopt_child(state->current, job);

    struct lsched_task task = {.fn = run_job,
                               .data = job,
                               .release = job_release,
                               .kind = request->kind,
                               .delay = request->delay,
                               .period = request->period,
                               .missed = (enum lsched_missed)options->missed,
                               .jitter = options->jitter,
                               .place = job->stage > STAGE_HOME ? LSCHED_ANY : state->place};
    if (request->on_calendar) {
        /* Its appointment applies these. */
        task.missed = LSCHED_MISSED_ALL;
        task.jitter = 0;
        task.not_before = draft.first;
    }
    if (state->host->rehearsal) task.place = LSCHED_HOME;
    /* Copying takes time, and deadlines count from the call. */
    if (called && task.delay != LSCHED_NEVER) task.delay -= nanos_now() - called;
    struct overseer *overseer = state->host->overseer;
    enum lsched_status status =
        overseer ? overseer->schedule(overseer, L, job, task, request->function, options->name)
                 : lsched_schedule(draft.scheduler->pool, &task, &job->id);
    /* The clock may have been set while the task was not yet there to be told. */
    if (request->on_calendar) appointment_notice_clock(job);
    return status == LSCHED_OK ? 1 : rejection_apply(request->call, job, &task, status);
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
    struct request request = {{L, "sched.after"}, .function = 2};
    if (lua_type(L, 1) != LUA_TNUMBER) check_order(request.call, "delay");
    request.delay = check_duration(request.call, 1, "the delay");
    return schedule(&request);
}

int api_submit(lua_State *L) {
    struct request request = {{L, "sched.submit"}, .function = 1};
    check_order(request.call, NULL);
    return schedule(&request);
}

static int every(struct call call, enum lsched_kind kind, const char *noun, const char *what) {
    check_order(call, noun);
    int period = lua_isstring(call.L, 2) ? 2 : 1;
    struct request request = {call, kind, .function = period + 1};
    if (period == 2) request.delay = check_duration(call, 1, "the initial delay");
    request.period = check_positive_duration(call, period, what);
    if (period == 1) request.delay = request.period;
    return schedule(&request);
}

int api_every_rate(lua_State *L) {
    return every((struct call){L, "sched.every_rate"}, LSCHED_FIXED_RATE, "period", "the period");
}

int api_every_delay(lua_State *L) {
    return every((struct call){L, "sched.every_delay"}, LSCHED_FIXED_DELAY, "delay", "the delay");
}

int api_at(lua_State *L) {
    struct request request = {{L, "sched.at"}, .function = 2, .on_calendar = true};
    check_order(request.call, "time");
    return schedule(&request);
}

int api_cron(lua_State *L) {
    struct request request = {{L, "sched.cron"},
                              LSCHED_FIXED_DELAY,
                              .period = LSCHED_NEVER,
                              .function = 2,
                              .on_calendar = true};
    check_order(request.call, "expression");
    return schedule(&request);
}

/* Its feed sets each deadline. The period is only how soon it looks again after a pause. */
int api_schedule_fed(lua_State *L) {
    struct request request = {{L, "queue:handle"},
                              LSCHED_FIXED_DELAY,
                              .period = 100 * LSCHED_MILLISECOND,
                              .function = 2,
                              .feed = lua_touserdata(L, 1)};
    return schedule(&request);
}

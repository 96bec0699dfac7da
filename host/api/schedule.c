/* The calls that make a task. */
#include "api/api.h"

#include "api/calendar.h"
#include "api/options.h"
#include "nanos.h"
#include "runtime/activation.h"
#include "runtime/colony.h"
#include "runtime/departure.h"
#include "runtime/host.h"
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

/* ---- Making the job ---- */

static bool names_line(const struct text *name, const lua_Debug *function) {
    size_t length = strlen(function->short_src);
    if (!name || name->length <= length || memcmp(name->bytes, function->short_src, length) != 0 ||
        name->bytes[length] != ':')
        return false;
    int line = 0;
    for (const char *digit = name->bytes + length + 1; *digit; digit++)
        line = line * 10 + *digit - '0';
    return line == function->linedefined;
}

/* Where the function was defined; or, for one in C or a callable table, where it was scheduled. */
static struct text *default_name(lua_State *L, struct state *state, int function) {
    lua_Debug where = {.linedefined = 0};
    if (lua_isfunction(L, function) && !lua_iscfunction(L, function)) {
        lua_pushvalue(L, function);
        lua_getinfo(L, ">S", &where);
    } else if (lua_getstack(L, 1, &where) && lua_getinfo(L, "Sl", &where)) {
        where.linedefined = where.currentline > 0 ? where.currentline : 0;
    }
    struct text **cached = &state->names[(unsigned)where.linedefined % NAME_CACHE_SIZE];
    if (!names_line(*cached, &where)) {
        lua_pushfstring(L, "%s:%d", where.short_src, where.linedefined);
        struct text *name = text_new(L, -1);
        lua_pop(L, 1);
        text_release(*cached);
        *cached = name;
    }
    return text_retain(*cached);
}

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

/* Pushes its handle. */
static struct job *new_job(struct state *state, struct scheduler *scheduler,
                           const struct request *request, const struct options *options) {
    lua_State *L = request->call.L;
    struct job *job = shareable_new(L, &JOB_TYPE, sizeof *job);
    shareable_retain(&scheduler->base);
    job->scheduler = scheduler;
    job->home = state;
    job->kind = (uint8_t)request->kind;
    job->period = request->period;
    job->times = (uint64_t)options->times;
    job->stop_on_error = options->stop_on_error;
    job->name =
        options->name ? text_new(L, options->name) : default_name(L, state, request->function);
    if (options->group) job->group = text_new(L, options->group);
    job->policy = options_new_policy(L, options);
    decorate(request, scheduler);
    lua_pushvalue(L, request->function);
    lua_setiuservalue(L, -2, 1);
    return job;
}

/* ---- Jobs scheduled by jobs ---- */

static void make_room_for_child(lua_State *L, struct activation *parent, struct job *child) {
    child->born_in_job = true;
    if (child->stage == STAGE_EARLY) return;
    vector_reserve(L, parent->children, 1);
    if (activation_heritage(parent).cargo.parcel)
        child->heritage = allocate(L, sizeof *child->heritage);
}

static void adopt_child(struct activation *parent, struct job *child) {
    if (child->heritage) {
        *child->heritage = activation_heritage(parent);
        parcel_retain(child->heritage->cargo.parcel);
        if (child->heritage->colony) colony_join(child->heritage->colony);
    }
    if (!parent->on_copy || parent->children_stay || child->stage > STAGE_HOME) return;
    shareable_retain(&child->base);
    parent->children.items[parent->children.count++] = child;
}

/* ---- Scheduling ---- */

static int schedule(const struct request *request) {
    lua_State *L = request->call.L;
    struct scheduler *scheduler = api_scheduler(L);
    struct state *state = state_of(L);
    check_callable(request->call, request->function, "the job");
    if (lua_gettop(L) > request->function + 1)
        call_error(request->call, "too many arguments; a job takes what it needs by capturing it");
    lua_settop(L, request->function + 1);
    struct options options = options_read(request->call, request->function + 1, request->kind,
                                          request->on_calendar, scheduler);
    options.feed = request->feed;
    if (!state->L) call_error(request->call, "this worker is stopping");
    if (state->scheduler && state->scheduler != scheduler)
        call_error(request->call, "a job on a worker cannot schedule on another scheduler; give "
                                  "this job on = \"home\"");
    enum on on = (enum on)options.on;
    job_drain(L, state);

    struct job *job = new_job(state, scheduler, request, &options);
    lsched_nanos first = request->on_calendar ? calendar_enter(request->call, job, &options) : 0;
    lsched_nanos called = request->delay > 0 && on == ON_WORKER ? nanos_now() : 0;
    job->asked_home = on == ON_HOME;
    if (job->asked_home) job->stage = STAGE_HOME;
    bool leaves = !job->asked_home && !job->group &&
                  departure_prepare(L, job, request->function, on == ON_WORKER);
    struct activation *parent = state->current;
    if (parent) make_room_for_child(L, parent, job);
    job_settle(L, state, job);
    if (parent) adopt_child(parent, job);

    struct lsched_task task = {.fn = run_job,
                               .data = job,
                               .release = job_release,
                               .kind = request->kind,
                               .delay = request->delay,
                               .period = request->period,
                               .missed = (enum lsched_missed)options.missed,
                               .jitter = options.jitter,
                               .place = leaves ? LSCHED_ANY : state->place};
    if (request->on_calendar) {
        /* Its appointment applies these. */
        task.missed = LSCHED_MISSED_ALL;
        task.jitter = 0;
        task.not_before = first;
    }
    if (state->host->rehearsal) task.place = LSCHED_HOME;
    /* Copying takes time, and deadlines count from the call. */
    if (called && task.delay != LSCHED_NEVER) task.delay -= nanos_now() - called;
    struct overseer *overseer = state->host->overseer;
    enum lsched_status status =
        overseer ? overseer->schedule(overseer, L, job, task, request->function, options.name)
                 : lsched_schedule(scheduler->pool, &task, &job->id);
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
                              .period = LSCHED_SECOND,
                              .function = 2,
                              .feed = lua_touserdata(L, 1)};
    return schedule(&request);
}

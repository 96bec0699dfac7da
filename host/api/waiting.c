/* The calls that wait for time to pass or for a whole scheduler. */
#include "host/api/api.h"

#include "host/dispatch/dispatch.h"
#include "host/job/host.h"
#include "host/job/poll_fd.h"
#include "host/job/wait.h"

static bool is_terminated(struct wait *wait) {
    return scheduler_status(wait->subject) == LSCHED_TERMINATED;
}

static bool is_terminated_or_abandoned(struct wait *wait) {
    return is_terminated(wait) || wait->subject->abandoned;
}

static int finish_await(lua_State *L, struct wait *wait, bool over) {
    (void)over;
    return wait_push_over(L, wait, is_terminated(wait));
}

static bool has_no_task(struct wait *wait) {
    lsched *pool = wait->subject->pool;
    return lsched_state(pool) == LSCHED_RUNNING ? lsched_is_idle(pool)
                                                : is_terminated_or_abandoned(wait);
}

static int finish_run(lua_State *L, struct wait *wait, bool over) {
    (void)over;
    uint64_t failed = wait->subject->uncollected + wait->subject->abandoned;
    lua_pushboolean(L, failed == 0);
    if (failed == 0) return 1;
    lua_pushinteger(L, (lua_Integer)failed);
    return 2;
}

static int send_jobs_away(lua_State *L) {
    const struct wait *wait = lua_touserdata(L, 1);
    dispatch_parked(L, wait->state, wait->subject);
    return 0;
}

/* With no memory for copies the jobs stay, and home can still run them. */
static void park(lua_State *L, struct wait *wait) {
    lua_pushcfunction(L, send_jobs_away);
    lua_pushlightuserdata(L, wait);
    int status = lua_pcall(L, 1, 0, 0);
    if (status == LUA_ERRMEM)
        lua_pop(L, 1);
    else if (status != LUA_OK)
        lua_error(L);
}

int api_run(lua_State *L) {
    struct scheduler *scheduler = api_scheduler(L);
    struct state *state = state_of(L);
    if (state_current(state) || state->scheduler || state->waits.nesting)
        call_error((struct call){L, "sched.run"},
                   "a job cannot wait for every task; use task:get or sched.all");
    struct wait *wait = wait_begin(L, scheduler, LSCHED_NEVER, 0);
    wait->is_over = has_no_task;
    wait->finish = finish_run;
    wait_park(wait);
    if (!state->host->dry_run) park(L, wait);
    return wait_run(L, wait);
}

int api_sleep(lua_State *L) {
    lsched_nanos duration = check_duration((struct call){L, "sched.sleep"}, 1, "the time");
    return wait_run(L, wait_begin(L, api_scheduler(L), duration, 0));
}

int api_poll(lua_State *L) {
    struct call call = {L, "sched.poll"};
    lsched_nanos budget =
        lua_isnoneornil(L, 1) ? LSCHED_NEVER : check_duration(call, 1, "the budget");
    struct state *state = state_of(L);
    if (state_current(state) || state->scheduler)
        return wait_run(L, wait_begin(L, api_scheduler(L), 0, 0));
    wait_poll(L, state, budget);
    return 0;
}

int api_fd(lua_State *L) {
    struct call call = {L, "sched.fd"};
    const struct state *state = state_of(L);
    if (state->scheduler) call_error(call, "only the script, or a job at home, can ask for it");
    int fd = poll_fd_open(state->host);
    if (fd < 0) call_error(call, "cannot open a file descriptor");
    lua_pushinteger(L, fd);
    return 1;
}

int api_advance(lua_State *L) {
    struct call call = {L, "sched.advance"};
    struct scheduler *scheduler = api_scheduler(L);
    if (!scheduler->virtual_clock) call_error(call, "the scheduler needs clock = \"virtual\"");
    lsched_nanos duration = check_duration(call, 1, "the time");
    if (duration < 0 || duration == LSCHED_NEVER)
        call_error(call, "the time must be finite, and zero or more");
    return wait_run(L, wait_begin(L, scheduler, duration, 0));
}

int api_await_termination(lua_State *L) {
    lsched_nanos timeout = optional_timeout((struct call){L, "sched.await_termination"}, 1);
    struct wait *wait = wait_begin(L, api_scheduler(L), timeout, 0);
    wait->is_over = is_terminated_or_abandoned;
    wait->finish = finish_await;
    wait->must_poll = state_current(wait->state) != NULL;
    return wait_run(L, wait);
}

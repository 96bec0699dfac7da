/* sched.all and sched.any. Whatever has not finished when either ends is cancelled. */
#include "host/api/api.h"

#include "host/job/result.h"
#include "host/job/wait.h"
#include "host/vm/error.h"

enum { LIST = 1, TIMEOUT, TASKS };

/* Checks every entry first, so that a bad list starts nothing. */
static uint32_t check_list(struct call call) {
    lua_State *L = call.L;
    if (!lua_istable(L, LIST) || is_callable(L, LIST))
        call_error(call, "the first argument must be a list of functions or tasks");
    lua_Integer count = 0;
    for (lua_pushnil(L); lua_next(L, LIST); lua_pop(L, 1)) count++;
    for (lua_Integer i = 1; i <= count; i++, lua_pop(L, 1)) {
        lua_rawgeti(L, LIST, i);
        const struct shareable *object = shareable_test(L, -1);
        if (object && object->type == &JOB_TYPE) continue;
        if (!is_callable(L, -1))
            call_error(call, "entry %I of the list must be a function or a task, not %s", i,
                       luaL_typename(L, -1));
    }
    return (uint32_t)count;
}

static struct wait *begin_batch(struct call call) {
    lua_State *L = call.L;
    lua_settop(L, TIMEOUT);
    uint32_t count = check_list(call);
    lsched_nanos timeout = optional_timeout(call, TIMEOUT);
    lua_createtable(L, (int)count, 0);
    struct wait *wait = wait_begin(L, api_scheduler(L), timeout, count);
    wait->cancels = true;
    lua_pushvalue(L, lua_upvalueindex(1));
    shareable_bind(L, api_submit_awaited, CALL_SCHEDULES);
    for (uint32_t i = 1; i <= count; i++) {
        if (lua_rawgeti(L, LIST, i) != LUA_TUSERDATA) {
            lua_pushvalue(L, -2);
            lua_insert(L, -2);
            lua_call(L, 1, 1);
        }
        wait_watch(wait, shareable_check(L, -1, &JOB_TYPE));
        lua_rawseti(L, TASKS, i);
    }
    return wait;
}

static bool all_have_outcomes(struct wait *wait) {
    while (wait->settled < wait->count && job_has_outcome(wait->watchers[wait->settled].job))
        wait->settled++;
    return wait->settled == wait->count;
}

static int finish_all(lua_State *L, struct wait *wait, bool over) {
    (void)wait, (void)over;
    lua_pushvalue(L, TASKS);
    return 1;
}

int api_all(lua_State *L) {
    struct wait *wait = begin_batch((struct call){L, "sched.all"});
    wait->is_over = all_have_outcomes;
    wait->finish = finish_all;
    return wait_run(L, wait);
}

/* The place in the list of a task that has ended so, or 0. */
static uint32_t find_ended(const struct wait *wait, enum outcome outcome) {
    for (uint32_t i = 0; i < wait->count; i++)
        if (wait->watchers[i].job->ended && wait->watchers[i].job->outcome == outcome) return i + 1;
    return 0;
}

static bool any_has_succeeded(struct wait *wait) {
    return wait->waker.has_success || all_have_outcomes(wait);
}

static int finish_any(lua_State *L, struct wait *wait, bool over) {
    /* A loser's failure is part of the answer, however late it comes. */
    for (uint32_t i = 0; i < wait->count; i++) {
        struct job *job = wait->watchers[i].job;
        if (over && !job->ended) job_extra(L, job)->lost = true;
        job_cancel(job, true);
        if (job->outcome == OUTCOME_FAILED) job_collect(job);
    }
    if (!over) {
        lua_pushliteral(L, "sched.any: timed out");
        push_error_of_kind(L, "timeout");
        return lua_error(L);
    }
    uint32_t winner = find_ended(wait, OUTCOME_DONE), loser = find_ended(wait, OUTCOME_FAILED);
    uint32_t chosen = winner ? winner : loser ? loser : 1;
    lua_rawgeti(L, TASKS, chosen);
    return (winner ? result_push : result_raise)(L, wait->watchers[chosen - 1].job, lua_gettop(L));
}

int api_any(lua_State *L) {
    struct call call = {L, "sched.any"};
    struct wait *wait = begin_batch(call);
    if (wait->count == 0) call_error(call, "the list is empty");
    wait_start_watching(wait);
    wait->is_over = any_has_succeeded;
    wait->finish = finish_any;
    return wait_run(L, wait);
}

/* Looking at a scheduler, and shutting it down. */
#include "host/api/api.h"

#include "core/base/nanos.h"
#include "host/dispatch/budget.h"
#include "host/job/activation.h"
#include "host/job/hooks.h"
#include "host/job/job_control.h"
#include "host/job/job_table.h"
#include "host/job/stuck_waits.h"
#include "host/job/timeout.h"

#include <stdlib.h>

int api_now(lua_State *L) {
    lua_pushnumber(L, nanos_to_seconds(lsched_now(api_scheduler(L)->pool)));
    return 1;
}

int api_worker(lua_State *L) {
    const struct state *state = state_of(L);
    if (state_current(state)) budget_exempt(state_current(state)->job);
    if (state->scheduler)
        lua_pushinteger(L, state->vm.place);
    else
        lua_pushnil(L);
    return 1;
}

int api_state(lua_State *L) {
    static const char *const STATES[] = {"running", "shutdown", "terminated"};
    lua_pushstring(L, STATES[scheduler_status(api_scheduler(L))]);
    return 1;
}

int api_stats(lua_State *L) {
    struct lsched_stats stats = lsched_stats(api_scheduler(L)->pool);
    lua_newtable(L);
    set_integer(L, "pending", (int64_t)stats.pending);
    set_integer(L, "active", (int64_t)stats.active);
    set_integer(L, "completed", (int64_t)stats.completed);
    set_integer(L, "failed", (int64_t)stats.failed);
    set_integer(L, "interrupted", (int64_t)stats.interrupted);
    set_integer(L, "missed", (int64_t)stats.missed);
    set_integer(L, "cancelled", (int64_t)stats.cancelled);
    set_integer(L, "rejected", (int64_t)stats.rejected);
    set_integer(L, "workers", stats.workers);
    set_integer(L, "largest_workers", stats.largest_workers);
    lua_newtable(L);
    set_duration(L, "p50", stats.late_p50);
    set_duration(L, "p90", stats.late_p90);
    set_duration(L, "p99", stats.late_p99);
    set_duration(L, "max", stats.late_max);
    lua_setfield(L, -2, "lateness");
    return 1;
}

/* ---- Starting and shutting down ---- */

int api_prestart(lua_State *L) {
    lua_pushinteger(L, lsched_prestart(api_scheduler(L)->pool));
    return 1;
}

/* An unused scheduler has terminated already. */
static void after_shutdown(lua_State *L, struct scheduler *scheduler) {
    stuck_waits_stop(scheduler);
    if (!state_of(L)->scheduler) hooks_notice_termination(scheduler);
}

int api_shutdown(lua_State *L) {
    lsched_shutdown(api_scheduler(L)->pool);
    after_shutdown(L, api_scheduler(L));
    return 0;
}

static int free_list(lua_State *L) {
    job_list_free(lua_touserdata(L, 1));
    return 0;
}

static const struct box_type LIST_BOX = {free_list, 0};

static int by_age(const void *left, const void *right) {
    const struct job_entry *a = left, *b = right;
    return (int64_t)(a->job->id - b->job->id) < 0 ? -1 : 1;
}

/* In the order that they were scheduled. */
static int push_handles(lua_State *L, struct job_list *jobs, bool running_too) {
    if (jobs->incomplete) raise_no_memory(L);
    if (jobs->count > 1) qsort(jobs->entries, jobs->count, sizeof *jobs->entries, by_age);
    lua_createtable(L, (int)jobs->count, 0);
    lua_Integer count = 0;
    for (size_t i = 0; i < jobs->count; i++) {
        if (jobs->entries[i].running && !running_too) continue;
        struct job *job = jobs->entries[i].job;
        if (job->home != state_of(L)) job_extra(L, job)->listed = true;
        job_table_push_handle(L, job);
        lua_rawseti(L, -2, ++count);
    }
    return 1;
}

int api_shutdown_now(lua_State *L) {
    struct scheduler *scheduler = api_scheduler(L);
    const struct activation *caller = state_current(state_of(L));
    struct job_list *jobs = box_scoped(L, sizeof *jobs, &LIST_BOX);
    scheduler_stop(scheduler, jobs, true, caller ? caller->job : NULL);
    if (!lsched_is_idle(scheduler->pool) && !scheduler->virtual_clock)
        timeout_start_grace(scheduler);
    after_shutdown(L, scheduler);
    return push_handles(L, jobs, false);
}

int api_tasks(lua_State *L) {
    struct job_list *jobs = box_scoped(L, sizeof *jobs, &LIST_BOX);
    lsched_each(api_scheduler(L)->pool, job_list_add, jobs);
    return push_handles(L, jobs, true);
}

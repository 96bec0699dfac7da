#include "command/check.h"

#include "api/api.h"
#include "calendar/appointment.h"
#include "command/layout.h"
#include "command/next.h"
#include "durable/rehearsal.h"
#include "runtime/departure.h"

static const unsigned char REPORT[] = {
#include "lua/sched/report.inc"
};

static void push_row(lua_State *L, struct job *job) {
    handle_push_info(L, job);
    lua_pushnumber(L, (lua_Number)lsched_now(job->scheduler->pool) / LSCHED_SECOND);
    lua_setfield(L, -2, "now");
    lua_pushinteger(L, (lua_Integer)(job->id >> 1));
    lua_setfield(L, -2, "order");
    if (job->annex->times) {
        lua_pushinteger(L, (lua_Integer)job->annex->times);
        lua_setfield(L, -2, "times");
    }
    if (appointment_of(job)) {
        next_push_starts(L, job);
        lua_setfield(L, -2, "starts");
    }
    if (job->asked_home)
        lua_pushstring(L, job->scheduler->virtual_clock ? "the clock is virtual" : "on = \"home\"");
    else if (job->stage == STAGE_AWAY)
        lua_pushliteral(L, "on = \"worker\"");
    else
        text_push(L, job->annex->reason);
    lua_setfield(L, -2, "reason");
}

/* Called at the first wait, before the script's <close> variables can cancel anything. */
static void report(lua_State *L, struct state *root, bool live) {
    for (struct scheduler *each = root->host->schedulers; each; each = each->next)
        departure_rehearse(L, root, each, live);
    layout_load(L, REPORT, sizeof REPORT, "=sched.report");
    lua_newtable(L);
    lua_Integer rows = 0;
    FOR_EACH_JOB(job, &root->household) {
        if (job->outcome != OUTCOME_NONE) continue;
        push_row(L, job);
        lua_rawseti(L, -2, ++rows);
    }
    rehearsal_add_rows(L);
    lua_call(L, 1, 1);
    fwrite(lua_tostring(L, -1), 1, lua_rawlen(L, -1), stdout);
    lua_pop(L, 1);
}

int check_script(lua_State *L, struct host *host, const struct invocation *invocation) {
    host->rehearsal = report;
    load_and_call(L, host, invocation);
    if (!host->rehearsed) report(L, &host->root, false);
    lua_pushboolean(L, true);
    return 1;
}

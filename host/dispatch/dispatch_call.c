/* Jobs that leave at the call, and taking them back. */
#include "host/dispatch/dispatch.h"

#include "core/base/nanos.h"
#include "host/analysis/plan.h"
#include "host/analysis/plan_cache.h"
#include "host/copy/describe.h"
#include "host/dispatch/dispatch_state.h"
#include "host/dispatch/logged_stores.h"
#include "host/job/activation.h"
#include "host/job/call_site.h"
#include "host/job/hooks.h"
#include "host/job/job_table.h"

static void refuse(lua_State *L, const struct job *job, const struct snapshot *snapshot,
                   const struct candidate *verdict) {
    plan_push_reason(L, snapshot, verdict, false);
    luaL_error(L, "task \"%s\" cannot run on a worker: %s.\n%s", job->name->bytes,
               lua_tostring(L, -1), describe_remedy(snapshot, verdict->cause));
}

static void leave_at_call(struct job *job, struct captures captures, enum stage stage,
                          enum placement placement) {
    job_set_captures(job, captures);
    job->stage = (uint8_t)stage;
    job->placement = (uint8_t)placement;
    job->crossed = true;
}

void dispatch_cached(struct job *job, struct snapshot *cached_plan) {
    struct captures captures = {snapshot_retain(cached_plan), CACHED_PLAN_ROOT, false};
    job->home->waits.dispatches = !job->home->scheduler;
    leave_at_call(job, captures, STAGE_EARLY, PLACE_ANY);
}

void dispatch_at_call(lua_State *L, struct job *job, int function, bool must) {
    int top = lua_gettop(L);
    const struct activation *parent = state_current(job->home);
    struct parent_captures inherited =
        parent ? activation_parent_captures(parent) : (struct parent_captures){0};
    struct candidate verdict = {.role = job->kind != LSCHED_ONCE ? ROLE_PERIODIC_JOB
                                        : must                   ? ROLE_EXPORTED_JOB
                                                                 : ROLE_JOB};
    struct plan_request request = {
        .candidates = &verdict,
        .count = 1,
        .functions = top + 1,
        .options = {scheduler_for_placement(job->scheduler), .trusting = must},
        .libraries_only = !must};
    lua_createtable(L, 1, 0);
    lua_pushvalue(L, function);
    lua_rawseti(L, -2, 1);
    if (must) request.source = parent_captures_push_copy(L, inherited);
    if (hooks_push_before_run(L, job->scheduler, inherited.captures.snapshot))
        request.before_run = lua_gettop(L);
    struct copy *originals = plan_make(L, &request);
    if (!originals) {
        call_site_find(L, job->home->call_sites, function)->cannot_leave = true;
    } else if (verdict.placement == PLACE_HOME) {
        refuse(L, job, originals->snapshot, &verdict);
    } else if (must) {
        copy_keep(L, -1, false);
        originals->owns = false;
        leave_at_call(job, (struct captures){originals->snapshot, verdict.root, false}, STAGE_AWAY,
                      verdict.placement);
    } else {
        plan_cache_set(L, function, &job->scheduler->base);
        dispatch_cached(job, originals->snapshot);
    }
    box_unwind(L, top);
}

static void recall_jobs(lua_State *L, const struct snapshot *plan) {
    struct state *root = state_of(L);
    hold_back_end(root);
    FOR_EACH_JOB(job, root->job_table) {
        if (job->stage != STAGE_EARLY || job->captures.snapshot != plan) continue;
        if (!lsched_move_waiting(job->scheduler->pool, job->id, LSCHED_HOME)) {
            job->stage = STAGE_LENT; /* so it comes home after this run */
            continue;
        }
        job->stage = STAGE_UNPLACED;
        job->placement = PLACE_UNDECIDED;
        job_drop_captures(L, job);
    }
}

static int recall_stale(lua_State *L) {
    plan_cache_each_stale(L, recall_jobs);
    return 0;
}

static void recall_if_stale(struct state *root) {
    root->dispatch->may_be_stale = false;
    if (plan_cache_is_in_use(root->vm.L))
        state_inspect(root, recall_stale, NULL, "take back the jobs whose libraries have changed");
    else
        root->waits.dispatches = root->dispatch->hold_back.job != NULL;
}

void dispatch_before_wait(struct state *root) {
    hold_back_settle(root);
    recall_if_stale(root);
}

/* While turns follow each other without a pause, once in a tick of the clock will do. */
void dispatch_after_turn(struct state *root, bool served) {
    struct dispatch_state *state = root->dispatch;
    hold_back_settle(root);
    logged_stores_await(root);
    if (!(state->may_be_stale |= served)) return;
    lsched_nanos now = nanos_coarse();
    if (served && now == state->checked_at) return;
    state->checked_at = now;
    recall_if_stale(root);
}

/* Jobs that are lent to a worker for one run, as they fall due while their home is live. */
#include "host/dispatch/dispatch.h"

#include "host/dispatch/batch_move.h"
#include "host/dispatch/dispatch_state.h"
#include "host/job/activation.h"

struct gathering {
    struct batch *batch;
    struct job *first;
    lsched_place place;
    lsched_nanos start;
    bool stopped;
};

static const struct snapshot *inherited_snapshot(const struct job *job) {
    return job->extra->parent_captures.captures.snapshot;
}

void dispatch_stop_gathering(struct state *state, struct lsched_run *run) {
    run->outcome = run->resumed ? LSCHED_SUSPENDED : LSCHED_DEFERRED;
    run->resume_at = run->due;
    state->dispatch->gathering->stopped = true;
}

static bool note_due(struct job *job, const struct lsched_run *run) {
    struct job_extra *extra = job_try_extra(job);
    if (extra) extra->snapshot_run.due = run->due;
    return extra;
}

void dispatch_gather(struct state *state, struct job *job, struct lsched_run *run) {
    struct gathering *gathering = state->dispatch->gathering;
    dispatch_stop_gathering(state, run);
    if (run->resumed || job->stage != STAGE_UNPLACED || dispatch_has_good_copy(job, state) ||
        inherited_snapshot(job) != inherited_snapshot(gathering->first) || !note_due(job, run) ||
        lsched_move(run->pool, run->id, LSCHED_HELD) != LSCHED_OK)
        return;
    batch_add(gathering->batch, job, (struct candidate){0}, true);
    gathering->stopped = false;
}

static int decide_snapshot_runs(lua_State *L) {
    const struct gathering *gathering = lua_touserdata(L, 1);
    batch_move(L, gathering->batch, lua_isuserdata(L, 2) ? 2 : 0, STAGE_LENT, gathering->start);
    return 0;
}

static int lend(lua_State *L) {
    struct gathering *gathering = lua_touserdata(L, 1);
    struct job *first = gathering->first;
    struct state *state = first->home;
    lsched *pool = first->scheduler->pool;
    gathering->batch = batch_begin(L, state, first->scheduler);
    batch_reserve(L, gathering->batch);
    batch_add(gathering->batch, first, (struct candidate){0}, false);
    for (lsched_nanos now = lsched_now(pool); !gathering->stopped;) {
        if (gathering->batch->members.count >= budget_batch_size(first)) break;
        batch_reserve(L, gathering->batch);
        state->dispatch->gathering = gathering;
        gathering->stopped |= !lsched_serve(pool, gathering->place, now);
        state->dispatch->gathering = NULL;
    }

    /* The children of a job see the methods of strings as that job did. */
    int source = parent_captures_push_copy(L, first->extra->parent_captures);
    if (source) copy_swap_strings(L, source, true);
    lua_pushcfunction(L, decide_snapshot_runs);
    lua_pushlightuserdata(L, gathering);
    if (source) lua_pushvalue(L, source);
    int status = lua_pcall(L, source ? 2 : 1, 0, 0);
    if (source) copy_swap_strings(L, source, false);
    return status == LUA_OK ? 0 : lua_error(L);
}

static bool lend_again(struct job *job, struct lsched_run *run) {
    if (!budget_allows_hand_over(job, run->started) ||
        lsched_move(run->pool, run->id, LSCHED_ANY) != LSCHED_OK)
        return false;
    budget_charge(job, budget_cost(1, run->started));
    job->extra->snapshot_run.due = run->due;
    job->placement = PLACE_ANY;
    job->stage = STAGE_LENT;
    return true;
}

static bool lend_anew(struct state *state, struct job *job, struct lsched_run *run) {
    if (!budget_allows(job, run->started)) return false;
    struct gathering gathering = {.first = job, .place = run->place, .start = run->started};
    if (note_due(job, run) && state_inspect(state, lend, &gathering, "copy a job to a worker"))
        return job->stage != STAGE_UNPLACED;
    if (job->stage == STAGE_UNPLACED) job->stage = STAGE_HOME;
    return true;
}

bool dispatch_when_due(struct state *state, struct job *job, struct lsched_run *run) {
    if (dispatch_leaves_late(state, job) ||
        (dispatch_has_good_copy(job, state) ? lend_again(job, run) : lend_anew(state, job, run))) {
        run->outcome = LSCHED_DEFERRED;
        return true;
    }
    budget_note_stay(job);
    job->stays_for_one_run = true;
    atomic_store_explicit(&job->stage, STAGE_HOME, memory_order_release);
    atomic_store_explicit(&job->placement, PLACE_HOME, memory_order_relaxed);
    return false;
}

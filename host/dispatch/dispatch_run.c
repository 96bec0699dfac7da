#include "host/dispatch/dispatch_run.h"

#include "host/dispatch/dispatch.h"
#include "host/dispatch/dispatch_state.h"
#include "host/dispatch/logged_stores.h"
#include "host/dispatch/pinned_group.h"
#include "host/job/completion.h"
#include "host/job/job_control.h"
#include "host/job/late_warnings.h"
#include "host/job/run.h"
#include "host/job/worker.h"

/* ---- After a run ---- */

/* The next call of a lent job is at home. If that cannot be, the job ends. */
static void send_home(struct job *job, struct lsched_run *run) {
    enum lsched_status status = lsched_move(run->pool, run->id, job->home->vm.place);
    if (status == LSCHED_OK)
        job->stage = STAGE_UNPLACED;
    else
        job_abort(job, lsched_strerror(status));
}

static void end_run(struct run_event *event) {
    struct job *job = event->job;
    struct lsched_run *run = event->run;
    completion_end_run(event);
    if (run->last) return;
    if (atomic_load_explicit(&job->stage, memory_order_relaxed) == STAGE_LENT)
        send_home(job, run);
    else if (job->stage == STAGE_HOME && job->stays_for_one_run)
        job->stage = STAGE_UNPLACED;
    else if (run->resumed && job->placement == PLACE_ANY)
        lsched_move(run->pool, run->id, LSCHED_ANY);
}

static bool has_more_than_handles(const struct snapshot *result) {
    for (uint32_t node = 1; node < result->nodes.count; node++)
        if (snapshot_node(result, node)->kind != N_SHAREABLE) return true;
    return false;
}

static void finish_run(lua_State *L, struct activation *activation, int first, int source) {
    struct job *job = activation->job;
    if (activation->children.count > 0) dispatch_children(L, activation, source);
    if (lua_gettop(L) >= first && pinned_group_of(job) && has_more_than_handles(job->extra->result))
        pinned_group_enclose_results(L, job, first);
}

void dispatch_release(void *data) {
    struct job *job = data;
    if (job->outcome == OUTCOME_NONE) job_decide(job, OUTCOME_CANCELLED);
    if (job->extra->parent_captures.pinned_group)
        pinned_group_leave(job->extra->parent_captures.pinned_group, NULL);
    if (!pinned_group_release_member(job)) job_end(job);
}

/* ---- Before a run ---- */

static bool defer_chore(struct state *state, struct lsched_run *run) {
    if (state->dispatch->gathering) dispatch_stop_gathering(state, run);
    return state->dispatch->gathering;
}

static int pin(lua_State *L) {
    pinned_group_create_for(L, lua_touserdata(L, 1), state_of(L)->vm.place);
    return 0;
}

/* False if the job is not to start here and now, in which case it has been dealt with. */
static bool place(struct state *state, struct job *job, struct lsched_run *run) {
    enum stage stage = atomic_load_explicit(&job->stage, memory_order_relaxed);
    if (stage == STAGE_UNPLACED) return !dispatch_when_due(state, job, run);
    /* It was paused or rescheduled after it was copied. */
    if (stage == STAGE_LENT && job->extra->snapshot_run.due != run->due) {
        run->outcome = LSCHED_DEFERRED;
        send_home(job, run);
        return false;
    }
    /* A job that is a group by itself is pinned to the worker that it first starts on. */
    if (stage == STAGE_HOME || pinned_group_of(job) ||
        atomic_load_explicit(&job->placement, memory_order_relaxed) != PLACE_PINNED ||
        state_attempt(state, pin, job, "pin a job to its worker"))
        return true;
    job_abort(job, lsched_strerror(LSCHED_NO_MEMORY));
    return false;
}

static void run_here(struct state *state, struct job *job, struct lsched_run *run) {
    struct run_event ended;
    if (!dispatch_has_good_copy(job, state)) state->epoch++;
    const struct text *group = job->extra->group;
    if (group) group_lock_acquire(state->host->groups, &state->group_holder, group);
    bool has_ended = run_job(state, job, run, &ended);
    if (group) group_lock_release(state->host->groups, &state->group_holder);
    /* The coarse clock has just been read. It misses most short runs, and no long one. */
    bool was_slow =
        state->recent_runs->last_stop > run->started && budget_note_run(job, run->started);
    if (has_ended) end_run(&ended);
    if (was_slow && state == job->home) dispatch_after_slow_run(job);
}

void dispatch_run(void *data, struct lsched_run *run) {
    struct job *job = data;
    __builtin_prefetch(job->extra->warm[0]);
    __builtin_prefetch(job->extra->warm[1]);
    if (run->place == LSCHED_HOME && job->scheduler->host->closing) {
        run->last = true;
        if (run->resumed) completion_abandon(job, run);
        return;
    }
    struct state *state = scheduler_state(job->scheduler, run->place);
    if (run->place == LSCHED_HOME && job->stage == STAGE_EARLY) hold_back_end(state);
    if (!state)
        job_abort(job, lsched_strerror(LSCHED_NO_MEMORY));
    else if (state->dispatch->gathering)
        dispatch_gather(state, job, run);
    else if (run->resumed || place(state, job, run))
        run_here(state, job, run);
}

static void close_state(struct dispatch_state *state) {
    logged_stores_discard(state);
    if (state->hold_back.job) shareable_release(&state->hold_back.job->base);
    state->hold_back.job = NULL;
}

const struct dispatcher DISPATCHER = {sizeof(struct dispatch_state),
                                      close_state,
                                      dispatch_before_wait,
                                      dispatch_after_turn,
                                      logged_stores_send,
                                      finish_run,
                                      defer_chore};

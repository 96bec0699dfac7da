/* Jobs that leave for good: when the script parks, or when their parent's run ends. */
#include "host/dispatch/dispatch.h"

#include "core/base/nanos.h"
#include "host/dispatch/batch_move.h"
#include "host/dispatch/dispatch_state.h"
#include "host/dispatch/pinned_group.h"
#include "host/job/activation.h"
#include "host/job/closure_template.h"
#include "host/job/hooks.h"
#include "host/job/host.h"
#include "host/job/job_table.h"

/* ---- On parking ---- */

static bool is_at_home(const struct job *job) {
    enum stage stage = job->stage;
    return stage == STAGE_UNPLACED || stage == STAGE_HOME;
}

/* A job that left early is taken back if it can be, since the script may have stubbed a library. */
static void add_to_parked(lua_State *L, struct batch *batch, struct job *job, bool any_suspended) {
    if (job->ended || job->stage == STAGE_AWAY) return;
    bool ours = job->scheduler == batch->scheduler, at_home = is_at_home(job);
    bool suspended = at_home && job->running_in;
    if (job->outcome != OUTCOME_NONE && !job->running_in) return;

    batch_reserve(L, batch);
    bool recalled =
        ours && !at_home && lsched_move_waiting(job->scheduler->pool, job->id, LSCHED_HELD);
    if (!recalled && job->stage == STAGE_EARLY) return;
    if (ours && !recalled && job->stage == STAGE_LENT)
        batch->state->dispatch->parked_with_run_out = batch->scheduler;
    bool is_bystander = !ours || (!at_home && !recalled);
    /* A child can share the local variables of a run that is waiting, and those cannot be seen. */
    bool stays =
        is_bystander || job->asked_home || suspended || (job->born_in_job && any_suspended);
    batch_add(batch, job, (struct candidate){.stays = stays}, recalled)->is_bystander =
        is_bystander;
    if (!suspended || !job->extra->activation) return;
    batch_reserve(L, batch);
    struct candidate coroutine = {ROLE_ESCAPED, .stays = true};
    batch_add(batch, job, coroutine, false)->is_bystander = true;
}

/* The hooks that are called at home go on running while the script is parked. */
static void add_hooks(lua_State *L, struct batch *batch) {
    for (struct scheduler *each = batch->state->host->schedulers; each; each = each->next)
        for (enum hook hook = 0; hook < HOOK_COUNT; hook++) {
            bool at_home = hook == HOOK_BEFORE_RUN
                               ? each != batch->scheduler
                               : hook >= COPIED_HOOKS && hook != HOOK_ON_TERMINATED;
            if (at_home && hooks_push(L, each, hook))
                batch_add_value(L, batch, (struct candidate){ROLE_HOOK, .stays = true});
        }
}

static void add_on_done_functions(lua_State *L, struct batch *batch) {
    hooks_push_on_done(L);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 2))
        for (lua_Integer i = 1; lua_rawgeti(L, -1, i) != LUA_TNIL; i++)
            batch_add_value(L, batch, (struct candidate){ROLE_HOOK, .stays = true});
    lua_pop(L, 1);
}

static bool has_free_job(const struct state *state, const struct scheduler *scheduler) {
    FOR_EACH_JOB(job, state->job_table) {
        if (job->scheduler == scheduler && !job->asked_home) return true;
    }
    return false;
}

static bool has_suspended_job(const struct state *state, const struct job *finished) {
    if (!host_is_running_jobs(state->host)) return false;
    FOR_EACH_JOB(job, state->job_table) {
        if (job != finished && is_at_home(job) && job->running_in) return true;
    }
    return false;
}

/* Pushes a batch of all the jobs. NULL if there is nothing to place. `finished`, if given, has just
 * ended its last run. It looks as if it were running until it is released, so it is left out. */
static struct batch *gather_all(lua_State *L, struct state *state, struct scheduler *scheduler,
                                const struct job *finished) {
    job_table_drain(L, state);
    if (!has_free_job(state, scheduler)) return NULL;
    bool any_suspended = has_suspended_job(state, finished);
    struct batch *batch = batch_begin(L, state, scheduler);
    hold_back_end(state);
    FOR_EACH_JOB(job, state->job_table) {
        if (job != finished) add_to_parked(L, batch, job, any_suspended);
    }
    if (batch->members.count == 0) return NULL;
    add_hooks(L, batch);
    add_on_done_functions(L, batch);
    return batch;
}

static void leave_for_good(lua_State *L, struct state *state, struct scheduler *scheduler,
                           bool may_be_quick, const struct job *finished) {
    int top = lua_gettop(L);
    state->dispatch->parked_with_run_out = state->dispatch->unplanned = NULL;
    lsched_nanos start = nanos_now();
    struct batch *batch = gather_all(L, state, scheduler, finished);
    if (batch) batch->may_be_quick = may_be_quick;
    bool stays = batch && !batch_move(L, batch, 0, STAGE_AWAY, start);
    state->dispatch->gave_up = stays && !batch->is_flood_of_stores;
    if (stays) state->dispatch->unplanned = scheduler;
    box_unwind(L, top);
}

/* A flood of one-shots, each with captures of its own, takes longer to plan than to run if they are
 * quick. Those of one template cost no more than two. */
static bool is_worth_planning(lua_State *L, const struct state *state,
                              const struct scheduler *scheduler) {
    bool is_flood = state->job_table->live >= BATCH_FLOOD + templates_count_jobs(state->templates);
    lsched_nanos now = nanos_now();
    const struct text *seen = NULL;
    FOR_EACH_JOB(job, state->job_table) {
        if (job->scheduler != scheduler || job->asked_home || job->outcome != OUTCOME_NONE)
            continue;
        if (job->kind != LSCHED_ONCE ||
            (is_flood ? budget_must_move(L, job, &seen) : budget_allows(job, now)))
            return true;
    }
    return false;
}

void dispatch_parked(lua_State *L, struct state *state, struct scheduler *scheduler) {
    job_table_drain(L, state);
    if (is_worth_planning(L, state, scheduler)) {
        leave_for_good(L, state, scheduler, true, NULL);
        return;
    }
    state->dispatch->unplanned = scheduler;
    state->dispatch->gave_up = false;
    dispatch_before_wait(state);
}

void dispatch_dry_run(lua_State *L, struct state *state, struct scheduler *scheduler, bool live) {
    int top = lua_gettop(L);
    struct batch *batch = gather_all(L, state, scheduler, NULL);
    if (batch) batch_explain(L, batch, live);
    box_unwind(L, top);
}

/* ---- Later, while the script is still parked ---- */

static int park_again(lua_State *L) {
    const struct job *job = lua_touserdata(L, 1);
    bool has_finished = job->outcome != OUTCOME_NONE && !job->extra->activation;
    leave_for_good(L, job->home, job->scheduler, false, has_finished ? job : NULL);
    return 0;
}

static bool is_parked(const struct state *state) {
    return state->waits.parked && !state_current(state);
}

void dispatch_after_slow_run(struct job *job) {
    struct state *home = job->home;
    if (home->dispatch->unplanned == job->scheduler && is_parked(home) &&
        (!home->dispatch->gave_up || budget_allows(job, nanos_now())))
        state_attempt(home, park_again, job, "copy a job to a worker");
}

bool dispatch_leaves_late(struct state *state, struct job *job) {
    if (!is_parked(state) || state->dispatch->parked_with_run_out != job->scheduler ||
        job->kind == LSCHED_ONCE || job->born_in_job)
        return false;
    state_attempt(state, park_again, job, "copy a job to a worker");
    return job->stage != STAGE_UNPLACED;
}

/* ---- At the end of their parent's run ---- */

void dispatch_children(lua_State *L, struct activation *parent, int source) {
    /* Its group may hold what it has given to a child, in ways that cannot be seen from here. */
    if (pinned_group_of(parent->job)) return;
    const struct job *first = parent->children.items[0];
    lsched_nanos start = nanos_now();
    if (first->kind == LSCHED_ONCE && !budget_allows(first, start)) return;
    int top = lua_gettop(L);
    struct batch *batch = batch_begin(L, parent->state, parent->job->scheduler);
    for (uint32_t i = 0; i < parent->children.count; i++) {
        struct job *child = parent->children.items[i];
        if (child->outcome != OUTCOME_NONE) continue;
        batch_reserve(L, batch);
        batch_add(batch, child, (struct candidate){.stays = child->asked_home}, false);
    }
    if (batch->members.count > 0) batch_move(L, batch, source, STAGE_AWAY, start);
    box_unwind(L, top);
}

#include "host/dispatch/dispatch.h"
#include "host/job/job_table.h"

#include "core/base/nanos.h"
#include "host/analysis/plan.h"
#include "host/analysis/plan_cache.h"
#include "host/copy/describe.h"
#include "host/dispatch/batch.h"
#include "host/dispatch/dispatch_state.h"
#include "host/dispatch/logged_stores.h"
#include "host/dispatch/pinned_group.h"
#include "host/job/activation.h"
#include "host/job/call_site.h"
#include "host/job/closure_template.h"
#include "host/job/hooks.h"
#include "host/job/host.h"
#include "host/job/scheduler.h"

/* Pushes the copy that jobs born in this context depend on. 0 if there is none. */
static int push_source(lua_State *L, struct parent_captures parent_captures) {
    if (!parent_captures.captures.snapshot) return 0;
    return copy_find(L, parent_captures.captures.snapshot, false) ? lua_gettop(L) : 0;
}

/* ---- At the call ---- */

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
    if (must) request.source = push_source(L, inherited);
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
    const struct state *root = state_of(L);
    FOR_EACH_JOB(job, root->job_table) {
        if (job->stage != STAGE_EARLY || job->captures.snapshot != plan) continue;
        if (!lsched_move_waiting(job->scheduler->pool, job->id, LSCHED_HOME)) {
            job->stage = STAGE_LENT; /* so it comes home after this run */
            continue;
        }
        job->stage = STAGE_UNPLACED;
        job->placement = PLACE_UNDECIDED;
        captures_drop(L, &job->captures);
    }
}

static int recall_stale(lua_State *L) {
    plan_cache_each_stale(L, recall_jobs);
    return 0;
}

static void recall_if_stale(struct state *root) {
    root->dispatch->may_be_stale = false;
    if (plan_cache_is_in_use(root->vm.L))
        state_attempt(root, recall_stale, NULL, "take back the jobs whose libraries have changed");
    else
        root->waits.dispatches = root->dispatch->hold_back.job != NULL;
}

void dispatch_before_wait(struct state *root) {
    hold_back_end(root);
    recall_if_stale(root);
}

/* While turns follow each other without a pause, once in a tick of the clock will do. */
void dispatch_after_turn(struct state *root, bool served) {
    struct dispatch_state *state = root->dispatch;
    logged_stores_await(root);
    if (!(state->may_be_stale |= served)) return;
    lsched_nanos now = nanos_coarse();
    if (served && now == state->checked_at) return;
    state->checked_at = now;
    recall_if_stale(root);
}

/* ---- On falling due ---- */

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
    if (run->resumed || job->stage != STAGE_UNPLACED ||
        inherited_snapshot(job) != inherited_snapshot(gathering->first) || !note_due(job, run) ||
        lsched_move(run->pool, run->id, LSCHED_HELD) != LSCHED_OK)
        return;
    batch_add(gathering->batch, job, (struct candidate){0}, true);
    gathering->stopped = false;
}

static int decide_snapshot_runs(lua_State *L) {
    const struct gathering *gathering = lua_touserdata(L, 1);
    batch_plan(L, gathering->batch, lua_isuserdata(L, 2) ? 2 : 0, true);
    batch_leave(L, gathering->batch, lua_gettop(L), STAGE_LENT);
    batch_charge(gathering->batch, gathering->start);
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
    int source = push_source(L, first->extra->parent_captures);
    if (source) copy_swap_strings(L, source, true);
    lua_pushcfunction(L, decide_snapshot_runs);
    lua_pushlightuserdata(L, gathering);
    if (source) lua_pushvalue(L, source);
    int status = lua_pcall(L, source ? 2 : 1, 0, 0);
    if (source) copy_swap_strings(L, source, false);
    return status == LUA_OK ? 0 : lua_error(L);
}

static void leave_for_good(lua_State *L, struct state *state, struct scheduler *scheduler);

static int park_again(lua_State *L) {
    const struct job *job = lua_touserdata(L, 1);
    leave_for_good(L, job->home, job->scheduler);
    return 0;
}

static bool is_parked(const struct state *state) {
    return state->waits.parked && !state_current(state);
}

void dispatch_after_slow_run(struct job *job) {
    struct state *home = job->home;
    if (home->dispatch->unplanned == job->scheduler && is_parked(home))
        state_attempt(home, park_again, job, "copy a job to a worker");
}

/* A periodic job that had a run on a worker when the script parked leaves for good once it is back.
 */
static bool leaves_late(struct state *state, struct job *job) {
    if (!is_parked(state) || state->dispatch->parked_with_run_out != job->scheduler ||
        job->kind == LSCHED_ONCE || job->born_in_job)
        return false;
    state_attempt(state, park_again, job, "copy a job to a worker");
    return job->stage != STAGE_UNPLACED;
}

bool dispatch_when_due(struct state *state, struct job *job, struct lsched_run *run) {
    bool has_left = leaves_late(state, job);
    if (!has_left && !job->extra->group && !budget_allows(job, run->started)) {
        job->stage = STAGE_HOME;
        job->stays_for_one_run = true;
        atomic_store_explicit(&job->placement, PLACE_HOME, memory_order_relaxed);
        return false;
    }
    run->outcome = LSCHED_DEFERRED;
    if (has_left) return true;
    struct gathering gathering = {.first = job, .place = run->place, .start = run->started};
    bool decided =
        note_due(job, run) && state_attempt(state, lend, &gathering, "copy a job to a worker");
    if (!decided && job->stage == STAGE_UNPLACED) job->stage = STAGE_HOME;
    return true;
}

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
    bool untouchable = !ours || (!at_home && !recalled);
    /* A child can share the local variables of a run that is waiting, and those cannot be seen. */
    bool stays = untouchable || job->asked_home || suspended || (job->born_in_job && any_suspended);
    batch_add(batch, job, (struct candidate){.stays = stays}, recalled)->untouchable = untouchable;
    if (!suspended || !job->extra->activation) return;
    batch_reserve(L, batch);
    struct candidate coroutine = {ROLE_ESCAPED, .stays = true};
    batch_add(batch, job, coroutine, false)->untouchable = true;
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

static bool has_suspended_job(const struct state *state) {
    if (!host_is_running_jobs(state->host)) return false;
    FOR_EACH_JOB(job, state->job_table) {
        if (is_at_home(job) && job->running_in) return true;
    }
    return false;
}

/* Pushes the batch and the originals. NULL if there is nothing to place. */
static struct batch *plan_all(lua_State *L, struct state *state, struct scheduler *scheduler,
                              bool live) {
    job_table_drain(L, state);
    if (!has_free_job(state, scheduler)) return NULL;
    bool any_suspended = has_suspended_job(state);
    struct batch *batch = batch_begin(L, state, scheduler);
    FOR_EACH_JOB(job, state->job_table) add_to_parked(L, batch, job, any_suspended);
    if (batch->members.count == 0) return NULL;
    add_hooks(L, batch);
    add_on_done_functions(L, batch);
    batch_plan(L, batch, 0, live);
    return batch;
}

static void leave_for_good(lua_State *L, struct state *state, struct scheduler *scheduler) {
    int top = lua_gettop(L);
    state->dispatch->parked_with_run_out = state->dispatch->unplanned = NULL;
    lsched_nanos start = nanos_now();
    struct batch *batch = plan_all(L, state, scheduler, false);
    if (batch) {
        batch_leave(L, batch, lua_gettop(L), STAGE_AWAY);
        batch_charge(batch, start);
    }
    box_unwind(L, top);
}

/* Whether it may ask sched.worker(), before any run has shown that. One of each name will do. */
static bool names_worker(lua_State *L, const struct job *job, const struct text **seen) {
    if (job->name == *seen || job->stage > STAGE_HOME) return false;
    *seen = job->name;
    job_table_push_function(L, job);
    const struct code *code =
        lua_isfunction(L, -1) && !lua_iscfunction(L, -1) ? code_of(L, -1) : NULL;
    bool names = false;
    for (uint32_t i = 0; code && i < code->bytecode.constants.count; i++)
        names |= slice_is(code->bytecode.constants.items[i], "worker");
    lua_pop(L, 1);
    return names;
}

/* A flood of one-shots, each with captures of its own, takes longer to plan than to run if they are
 * quick. Those of one template cost no more than two. */
static bool is_worth_planning(lua_State *L, const struct state *state,
                              const struct scheduler *scheduler) {
    enum { FLOOD = 2000 };
    bool is_flood = state->job_table->live >= FLOOD + templates_count_jobs(state->templates);
    lsched_nanos now = nanos_now();
    const struct text *seen = NULL;
    FOR_EACH_JOB(job, state->job_table) {
        if (job->scheduler != scheduler || job->asked_home || job->outcome != OUTCOME_NONE)
            continue;
        if (job->kind != LSCHED_ONCE || job->extra->group ||
            (is_flood ? budget_is_exempt(job) || names_worker(L, job, &seen)
                      : budget_allows(job, now)))
            return true;
    }
    return false;
}

void dispatch_parked(lua_State *L, struct state *state, struct scheduler *scheduler) {
    hold_back_end(state);
    job_table_drain(L, state);
    if (is_worth_planning(L, state, scheduler)) {
        leave_for_good(L, state, scheduler);
        return;
    }
    state->dispatch->unplanned = scheduler;
    dispatch_before_wait(state);
}

void dispatch_dry_run(lua_State *L, struct state *state, struct scheduler *scheduler, bool live) {
    int top = lua_gettop(L);
    struct batch *batch = plan_all(L, state, scheduler, live);
    if (batch) batch_explain(L, batch, lua_gettop(L));
    box_unwind(L, top);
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
    if (batch->members.count > 0) {
        batch_plan(L, batch, source, false);
        batch_leave(L, batch, lua_gettop(L), STAGE_AWAY);
        batch_charge(batch, start);
    }
    box_unwind(L, top);
}

#include "host/dispatch/dispatch.h"
#include "host/job/job_table.h"

#include "host/analysis/plan.h"
#include "host/analysis/plan_cache.h"
#include "host/copy/describe.h"
#include "host/copy/library_catalog.h"
#include "host/dispatch/batch.h"
#include "host/dispatch/pinned_group.h"
#include "host/job/activation.h"
#include "host/job/host.h"
#include "host/job/result.h"
#include "host/job/scheduler.h"

/* Pushes the copy that jobs born in this context depend on. 0 if there is none. */
static int push_source(lua_State *L, struct heritage heritage) {
    if (!heritage.cargo.parcel || heritage.original) return 0;
    return copy_find(L, heritage.cargo.parcel, false) ? lua_gettop(L) : 0;
}

/* ---- At the call ---- */

static void refuse(lua_State *L, const struct job *job, const struct parcel *parcel,
                   const struct candidate *verdict) {
    plan_push_reason(L, parcel, verdict, false);
    luaL_error(L, "task \"%s\" cannot run on a worker: %s.\n%s", job->name->bytes,
               lua_tostring(L, -1), describe_remedy(parcel, verdict->cause));
}

static void leave_at_call(struct job *job, struct cargo cargo, enum stage stage,
                          enum placement placement) {
    job_load(job, cargo);
    job->stage = (uint8_t)stage;
    job->placement = (uint8_t)placement;
    job->crossed = true;
}

void departure_follow(struct job *job, struct parcel *precedent) {
    struct cargo cargo = {parcel_retain(precedent), PRECEDENT_ROOT, 0};
    leave_at_call(job, cargo, STAGE_EARLY, PLACE_ANY);
}

void departure_prepare(lua_State *L, struct job *job, int function, bool must) {
    int top = lua_gettop(L);
    const struct activation *parent = job->home->current;
    struct candidate verdict = {.periodic = job->kind != LSCHED_ONCE};
    struct plan_request request = {.candidates = &verdict,
                                   .count = 1,
                                   .functions = top + 1,
                                   .scheduler = scheduler_for_placement(job->scheduler),
                                   .libraries_only = !must,
                                   .give_up_early = true};
    lua_createtable(L, 1, 0);
    lua_pushvalue(L, function);
    lua_rawseti(L, -2, 1);
    request.source = parent && must ? push_source(L, activation_heritage(parent)) : 0;

    struct copy *originals = plan_make(L, &request);
    if (originals) {
        if (verdict.placement == PLACE_HOME) refuse(L, job, originals->parcel, &verdict);
        if (must) copy_keep(L, -1, false);
        if (!must) precedent_set(L, function, request.scheduler);
        /* A precedent keeps its use of the parcel. */
        originals->owns = !must;
        if (!must) parcel_retain(originals->parcel);
        leave_at_call(job, (struct cargo){originals->parcel, verdict.root, verdict.watch},
                      must ? STAGE_AWAY : STAGE_EARLY, verdict.placement);
    }
    box_unwind(L, top);
}

/* ---- On falling due ---- */

struct gathering {
    struct party *party;
    struct job *first;
    lsched_place place;
    bool stopped;
};

static const struct parcel *inherited_parcel(const struct job *job) {
    return job->annex->heritage ? job->annex->heritage->cargo.parcel : NULL;
}

void departure_interrupt_gathering(struct state *state, struct lsched_run *run) {
    run->outcome = run->resumed ? LSCHED_SUSPENDED : LSCHED_DEFERRED;
    run->resume_at = run->due;
    state->gathering->stopped = true;
}

static bool note_loan(struct job *job, const struct lsched_run *run) {
    struct annex *annex = job_try_annex(job);
    if (annex) annex->loan.due = run->due;
    return annex;
}

void departure_gather(struct state *state, struct job *job, struct lsched_run *run) {
    struct gathering *gathering = state->gathering;
    departure_interrupt_gathering(state, run);
    if (run->resumed || job->stage != STAGE_UNPLACED ||
        inherited_parcel(job) != inherited_parcel(gathering->first) || !note_loan(job, run) ||
        lsched_move(run->pool, run->id, LSCHED_HELD) != LSCHED_OK)
        return;
    party_add(gathering->party, job, (struct candidate){0}, true);
    gathering->stopped = false;
}

static int decide_loans(lua_State *L) {
    const struct gathering *gathering = lua_touserdata(L, 1);
    party_plan(L, gathering->party, lua_isuserdata(L, 2) ? 2 : 0, true);
    party_leave(L, gathering->party, lua_gettop(L), STAGE_LENT);
    return 0;
}

static int lend(lua_State *L) {
    struct gathering *gathering = lua_touserdata(L, 1);
    struct job *first = gathering->first;
    struct state *state = first->home;
    lsched *pool = first->scheduler->pool;
    gathering->party = party_begin(L, state, first->scheduler);
    party_reserve(L, gathering->party);
    party_add(gathering->party, first, (struct candidate){0}, false);
    for (lsched_nanos now = lsched_now(pool); !gathering->stopped;) {
        party_reserve(L, gathering->party);
        state->gathering = gathering;
        gathering->stopped |= !lsched_serve(pool, gathering->place, now);
        state->gathering = NULL;
    }

    /* The children of a job see the libraries as that job did. */
    int source = first->annex->heritage ? push_source(L, *first->annex->heritage) : 0;
    if (source) copy_swap_patches(L, source, true);
    lua_pushcfunction(L, decide_loans);
    lua_pushlightuserdata(L, gathering);
    if (source) lua_pushvalue(L, source);
    int status = lua_pcall(L, source ? 2 : 1, 0, 0);
    if (source) copy_swap_patches(L, source, false);
    return status == LUA_OK ? 0 : lua_error(L);
}

static int park_again(lua_State *L) {
    const struct job *job = lua_touserdata(L, 1);
    departure_park(L, job->home, job->scheduler);
    return 0;
}

/* A periodic job that was out on loan when the script parked leaves for good once it is back. */
static bool leaves_late(struct state *state, struct job *job) {
    if (!state->parked || state->current || state->parked_with_loan != job->scheduler ||
        job->kind == LSCHED_ONCE || job->born_in_job)
        return false;
    state_attempt(state, park_again, job, "copy a job to a worker");
    return job->stage != STAGE_UNPLACED;
}

void departure_lend(struct state *state, struct job *job, struct lsched_run *run) {
    struct gathering gathering = {.first = job, .place = run->place};
    run->outcome = LSCHED_DEFERRED;
    if (leaves_late(state, job)) return;
    bool decided =
        note_loan(job, run) && state_attempt(state, lend, &gathering, "copy a job to a worker");
    if (!decided && job->stage == STAGE_UNPLACED) job->stage = STAGE_HOME;
}

/* ---- On parking ---- */

static bool is_at_home(const struct job *job) {
    enum stage stage = job->stage;
    return stage == STAGE_UNPLACED || stage == STAGE_HOME;
}

/* A job that left early is taken back if it can be, since the script may have stubbed a library. */
static void add_to_parked(lua_State *L, struct party *party, struct job *job, bool any_suspended) {
    if (job->ended || job->stage == STAGE_AWAY) return;
    bool ours = job->scheduler == party->scheduler, at_home = is_at_home(job);
    bool suspended = at_home && job->running_in;
    if (job->outcome != OUTCOME_NONE && !job->running_in) return;

    party_reserve(L, party);
    bool recalled =
        ours && !at_home && lsched_move_waiting(job->scheduler->pool, job->id, LSCHED_HELD);
    if (!recalled && job->stage == STAGE_EARLY) return;
    if (ours && !recalled && job->stage == STAGE_LENT)
        party->state->parked_with_loan = party->scheduler;
    bool untouchable = !ours || (!at_home && !recalled);
    /* A child can share the local variables of a run that is waiting, and those cannot be seen. */
    bool stays = untouchable || job->asked_home || suspended || (job->born_in_job && any_suspended);
    party_add(party, job, (struct candidate){.stays = stays}, recalled)->untouchable = untouchable;
    if (!suspended || !job->annex->activation) return;
    party_reserve(L, party);
    struct candidate coroutine = {.stays = true, .suspended = true};
    party_add(party, job, coroutine, false)->untouchable = true;
}

/* The hooks that are called at home go on running while the script is parked. */
static void add_hooks(lua_State *L, struct party *party) {
    for (struct scheduler *each = party->state->host->schedulers; each; each = each->next)
        for (enum hook hook = COPIED_HOOKS; hook < HOOK_COUNT; hook++)
            if (hook != HOOK_ON_TERMINATED && hooks_push(L, each, hook))
                party_add_value(L, party, (struct candidate){.stays = true});
}

static bool has_free_job(const struct state *state, const struct scheduler *scheduler) {
    FOR_EACH_JOB(job, &state->household) {
        if (job->scheduler == scheduler && !job->asked_home) return true;
    }
    return false;
}

static bool has_suspended_job(const struct state *state) {
    if (!host_is_running_jobs(state->host)) return false;
    FOR_EACH_JOB(job, &state->household) {
        if (is_at_home(job) && job->running_in) return true;
    }
    return false;
}

/* Pushes the party and the originals. NULL if there is nothing to place. */
static struct party *plan_all(lua_State *L, struct state *state, struct scheduler *scheduler,
                              bool live) {
    household_drain(L, state);
    if (!has_free_job(state, scheduler)) return NULL;
    bool any_suspended = has_suspended_job(state);
    struct party *party = party_begin(L, state, scheduler);
    FOR_EACH_JOB(job, &state->household) add_to_parked(L, party, job, any_suspended);
    if (party->members.count == 0) return NULL;
    add_hooks(L, party);
    party_plan(L, party, 0, live);
    return party;
}

void departure_park(lua_State *L, struct state *state, struct scheduler *scheduler) {
    int top = lua_gettop(L);
    state->parked_with_loan = NULL;
    struct party *party = plan_all(L, state, scheduler, false);
    if (party) party_leave(L, party, lua_gettop(L), STAGE_AWAY);
    box_unwind(L, top);
}

void departure_rehearse(lua_State *L, struct state *state, struct scheduler *scheduler, bool live) {
    int top = lua_gettop(L);
    struct party *party = plan_all(L, state, scheduler, live);
    if (party) party_explain(L, party, lua_gettop(L));
    box_unwind(L, top);
}

/* ---- At the end of their parent's run ---- */

static bool has_objects(lua_State *L, int first, int last) {
    for (int i = first; i <= last; i++)
        if (is_object(lua_type(L, i))) return true;
    return false;
}

/* The result is a copy, so it would miss what the children go on to do to it. */
static void guard_result(lua_State *L, struct job *parent, const struct parcel *parcel,
                         const struct candidate *probe) {
    if (!probe->cause || parcel_node(parcel, probe->cause)->origin) return;
    describe_variable(L, parcel, probe->cause);
    lua_pushfstring(L,
                    "the result of task \"%s\" holds %s, which a task that it scheduled still "
                    "changes.\nWait for that task before returning, or use sched.shared.",
                    parent->name->bytes, lua_tostring(L, -1));
    result_refuse(L, parent);
    lua_pop(L, 1);
}

void departure_children(lua_State *L, struct activation *parent, int first_result, int source) {
    int top = lua_gettop(L);
    /* Its group may hold what it has given to a child, in ways that cannot be seen from here. */
    bool leave = !colony_of(parent->job), probes = has_objects(L, first_result, top);
    if (!leave && !probes) return;
    struct party *party = party_begin(L, parent->state, parent->job->scheduler);
    for (uint32_t i = 0; i < parent->children.count; i++) {
        struct job *child = parent->children.items[i];
        if (child->outcome != OUTCOME_NONE) continue;
        party_reserve(L, party);
        party_add(party, child, (struct candidate){.stays = child->asked_home}, false);
    }
    if (party->members.count > 0) {
        if (probes) {
            result_push_list(L, first_result, top - first_result + 1);
            party_add_value(L, party, (struct candidate){.probe = true});
        }
        const struct copy *originals = party_plan(L, party, source, false);
        if (probes)
            guard_result(L, parent->job, originals->parcel,
                         &party->candidates.items[party->candidates.count - 1]);
        if (leave) party_leave(L, party, lua_gettop(L), STAGE_AWAY);
    }
    box_unwind(L, top);
}

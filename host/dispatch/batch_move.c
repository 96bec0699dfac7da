#include "host/dispatch/batch_move.h"

#include "host/dispatch/dispatch_state.h"
#include "host/dispatch/logged_stores.h"
#include "host/dispatch/pinned_group.h"
#include "host/job/job_control.h"
#include "host/job/job_placement.h"
#include "host/job/job_table.h"

enum { RUNS_PER_WORKER = 16, LOOK_AHEAD = 8 };

/* ---- Sending ---- */

/* A one-shot that is a group by itself may start on any worker, and is pinned when it does. So may
 * periodic jobs, if the pool could grow to give each its own: those that block then get one. */
static bool needs_worker_now(const struct batch *batch, const struct candidate *verdict) {
    return verdict->placement == PLACE_PINNED &&
           (!verdict->alone || (verdict->role == ROLE_PERIODIC_JOB && !batch->pins_at_first_run));
}

static uint32_t count_groups(const struct batch *batch) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < batch->candidates.count; i++) {
        const struct candidate *verdict = &batch->candidates.items[i];
        count += verdict->group == i && needs_worker_now(batch, verdict);
    }
    return count;
}

/* Groups take the workers in turn. Where there are thousands they go in runs, because neighbours
 * in memory slow each other down from different workers. */
static uint32_t next_worker(struct batch *batch) {
    uint32_t run = batch->group_count / (RUNS_PER_WORKER * (uint32_t)batch->workers) + 1;
    if (batch->groups_placed++ % run == 0) batch->state->dispatch->last_worker++;
    return (batch->state->dispatch->last_worker - 1) % (uint32_t)batch->workers + 1;
}

static void do_nothing(void *data, struct lsched_run *run) {
    (void)data, (void)run;
}

/* A group cannot be taken back once some of it has left, so its worker is started first. Once one
 * has failed to start, groups share those that have. 0 if there are none. */
static uint32_t next_started_worker(struct batch *batch) {
    bool may_start = !batch->short_of_threads;
    for (int tries = 0; tries < batch->workers; tries++, batch->state->dispatch->last_worker++) {
        uint32_t worker = next_worker(batch);
        if (batch->pinned_groups[worker - 1]) return worker;
        if (!may_start) continue;
        struct lsched_task chore = {.fn = do_nothing, .place = (int)worker, .chore = true};
        if (lsched_schedule(batch->scheduler->pool, &chore, NULL) == LSCHED_OK) return worker;
        batch->short_of_threads = true;
    }
    return 0;
}

/* The choice is kept in the first member's `label`. NULL if there is no worker. */
static struct pinned_group *pinned_group_for(lua_State *L, struct batch *batch,
                                             struct snapshot *snapshot,
                                             const struct member *member) {
    if (!batch->pinned_groups) {
        int workers = lsched_get_config(batch->scheduler->pool).workers;
        batch->pinned_groups =
            allocate(L, (size_t)(workers ? workers : 1) * sizeof(struct pinned_group *));
        batch->workers = workers ? workers : 1;
        /* A group's jobs can all end before the batch does, and the pool must not drain until
         * their changes are on their way home. */
        struct lsched_task chore = {.fn = do_nothing, .place = LSCHED_HELD, .chore = true};
        if (lsched_schedule(batch->scheduler->pool, &chore, &batch->keep_open) == LSCHED_NO_MEMORY)
            raise_no_memory(L);
    }
    struct candidate *first = &batch->candidates.items[verdict_of(batch, member)->group];
    if (first == verdict_of(batch, member)) first->label = next_started_worker(batch);
    if (!first->label) return NULL;
    struct pinned_group **pinned_group = &batch->pinned_groups[first->label - 1];
    if (!*pinned_group)
        *pinned_group = pinned_group_new(L, member->job, snapshot, (int)first->label);
    return *pinned_group;
}

/* Everything that can fail comes first, because a group must leave whole or not at all. */
static void prepare_places(lua_State *L, struct batch *batch, struct snapshot *snapshot) {
    batch->group_count = count_groups(batch);
    if (batch->group_count &&
        batch->group_count <= lsched_get_config(batch->scheduler->pool).max_workers) {
        batch->pins_at_first_run = true;
        batch->group_count = count_groups(batch);
    }
    FOR_EACH_MEMBER(member, batch) {
        struct candidate *verdict = verdict_of(batch, member);
        if (batch->live && verdict->stores && member->job)
            logged_stores_expect(L, batch->state, member->job);
        if (member->is_bystander || !verdict->reason) continue;
        batch_record_verdict(L, batch, snapshot, member);
        if (!needs_worker_now(batch, verdict)) continue;
        struct pinned_group *pinned_group = pinned_group_for(L, batch, snapshot, member);
        if (pinned_group)
            pinned_group_reserve(L, pinned_group);
        else
            verdict->placement = PLACE_HOME;
    }
}

/* False if the job stays. */
static bool assign_captures(lua_State *L, struct batch *batch, struct snapshot *snapshot,
                            const struct member *member, enum stage stage) {
    const struct candidate *verdict = verdict_of(batch, member);
    struct job *job = member->job;
    if (!verdict->reason) job_record_verdict(job, verdict, NULL);
    job_drop_captures(L, job);
    if (verdict->placement == PLACE_HOME) {
        batch_keep_home(job, member->held);
        return false;
    }
    job_set_captures(job,
                     (struct captures){snapshot_retain(snapshot), verdict->root, verdict->stores});
    atomic_store_explicit(&job->stage, (uint8_t)stage, memory_order_release);
    job->crossed = job->dispatching = true;
    job->alone = verdict->alone;
    if (stage == STAGE_LENT) job->extra->snapshot_run.has_stored = false;
    if (stage == STAGE_LENT && verdict->placement == PLACE_ANY && !verdict->stores)
        job->extra->copy_epoch = batch->state->epoch;
    if (needs_worker_now(batch, verdict))
        pinned_group_add(batch->pinned_groups[batch->candidates.items[verdict->group].label - 1],
                         job);
    return true;
}

static void send(lua_State *L, struct job *job, bool held) {
    const struct pinned_group *pinned_group = pinned_group_of(job);
    job->dispatching = false;
    enum lsched_status status =
        lsched_move(job->scheduler->pool, job->id,
                    pinned_group ? pinned_group_worker(pinned_group) : LSCHED_ANY);
    if (status == LSCHED_OK || status == LSCHED_ENDED || status == LSCHED_SHUT_DOWN) return;

    /* With no thread or no memory: a job that shares nothing can stay, and another must fail. */
    if (!job->alone) {
        job_abort(job, lsched_strerror(status));
        return;
    }
    job_drop_captures(L, job);
    batch_keep_home(job, held);
}

/* A worker starts whatever has arrived, so jobs that are overdue must arrive in their order. */
static uint32_t send_in_order(lua_State *L, const struct batch *batch, void **list, size_t room) {
    size_t count = lsched_list_home(batch->scheduler->pool, list, room);
    uint32_t sent = 0;
    for (size_t i = 0; i < count; i++) {
        if (i + LOOK_AHEAD < count) job_prefetch(list[i + LOOK_AHEAD]);
        struct job *job = list[i];
        sent += job->dispatching;
        if (job->dispatching) send(L, job, false);
    }
    return sent;
}

static void leave(lua_State *L, struct batch *batch, int originals, enum stage stage) {
    struct snapshot *snapshot = ((struct copy *)lua_touserdata(L, originals))->snapshot;
    bool parking = stage == STAGE_AWAY && !batch->state->scheduler;
    /* Read once, since from here on a finaliser can schedule more. */
    size_t room = parking ? batch->state->job_table->live : 0;
    void **list = lua_newuserdatauv(L, room * sizeof *list, 0);
    prepare_places(L, batch, snapshot);
    copy_keep(L, originals, false);

    uint32_t unsent = 0;
    FOR_EACH_MEMBER(member, batch) {
        if (member->is_bystander) continue;
        bool leaves = assign_captures(L, batch, snapshot, member, stage);
        if (leaves && member->held && parking)
            lsched_move(batch->scheduler->pool, member->job->id, LSCHED_HOME);
        member->held &= leaves;
        unsent += leaves;
    }
    if (parking && unsent) unsent -= send_in_order(L, batch, list, room);
    FOR_EACH_MEMBER(member, batch) {
        if (unsent && member->job && member->job->dispatching) send(L, member->job, member->held);
        member->held = false;
    }
    ((struct copy *)lua_touserdata(L, originals))->owns = false;
    captures_drop(L, &(struct captures){.snapshot = snapshot});
    lua_pop(L, 1);
}

/* ---- Paying ---- */

/* 0 if cost must not keep one of the jobs home. */
static int64_t steps_allowed(lua_State *L, const struct batch *batch, enum stage stage,
                             lsched_nanos now) {
    int64_t steps = budget_base_steps(batch->members.items->job, now);
    const struct text *seen = NULL;
    FOR_EACH_MEMBER(member, batch) {
        if (member->is_bystander || member->job->asked_home) continue;
        bool is_periodic = member->job->kind != LSCHED_ONCE;
        if ((is_periodic && stage == STAGE_AWAY) || budget_must_move(L, member->job, &seen))
            return 0;
        steps += budget_earned_steps(member->job, batch->members.count) +
                 (member->follows ? 0 : BUDGET_STEPS_PER_JOB);
    }
    return steps;
}

static void give_up(lua_State *L, struct batch *batch, int64_t steps) {
    FOR_EACH_MEMBER(member, batch) {
        struct job *job = member->job;
        if (member->is_bystander) continue;
        budget_note_failure(job, batch->members.count, steps);
        if (job->stage == STAGE_HOME) continue;
        job_drop_captures(L, job);
        batch_keep_home(job, member->held);
        job->stage = STAGE_UNPLACED;
        member->held = false;
    }
}

/* Each run that stores sends a log home, however cheap its plan was. */
static uint32_t count_storers(const struct batch *batch) {
    uint32_t count = 0;
    FOR_EACH_MEMBER(member, batch) count += verdict_of(batch, member)->stores;
    return count;
}

bool batch_move(lua_State *L, struct batch *batch, int source, enum stage stage,
                lsched_nanos start) {
    int64_t steps = steps_allowed(L, batch, stage, start);
    struct allowance allowance = {steps};
    bool planned = batch_plan(L, batch, source, stage == STAGE_LENT, steps ? &allowance : NULL);
    batch->is_flood_of_stores =
        planned && steps && batch->may_be_quick && count_storers(batch) >= BATCH_FLOOD;
    if (batch->is_flood_of_stores) lua_pop(L, 1);
    if (!planned || batch->is_flood_of_stores) {
        give_up(L, batch, steps);
        budget_charge_time(batch->members.items->job, budget_cost(0, start));
        return false;
    }
    leave(L, batch, lua_gettop(L), stage);
    lsched_nanos cost = budget_cost(batch->members.count, start);
    FOR_EACH_MEMBER(member, batch) {
        if (!member->follows && !member->is_bystander) budget_note_move(member->job, cost);
    }
    budget_charge(batch->members.items->job, cost);
    return true;
}

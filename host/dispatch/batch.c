#include "host/dispatch/batch.h"

#include "host/analysis/plan.h"
#include "host/dispatch/dispatch_state.h"
#include "host/dispatch/pinned_group.h"
#include "host/job/activation.h"
#include "host/job/closure_template.h"
#include "host/job/hooks.h"
#include "host/job/host.h"
#include "host/job/job_control.h"
#include "host/job/job_placement.h"
#include "host/job/job_table.h"
#include "host/job/scheduler.h"

#include <stdlib.h>

void batch_keep_home(struct job *job, bool held) {
    job->stage = STAGE_HOME;
    job->placement = PLACE_HOME;
    job->stays_for_one_run = false;
    if (held && lsched_move(job->scheduler->pool, job->id, job->home->vm.place) == LSCHED_NO_MEMORY)
        job_abort(job, lsched_strerror(LSCHED_NO_MEMORY));
}

static int end_batch(lua_State *L) {
    struct batch *batch = lua_touserdata(L, 1);
    for (int i = 0; i < batch->workers; i++)
        if (batch->pinned_groups[i]) pinned_group_leave(batch->pinned_groups[i], NULL);
    if (batch->keep_open) lsched_cancel(batch->scheduler->pool, batch->keep_open);
    FOR_EACH_MEMBER(member, batch) {
        if (!member->held) continue;
        job_drop_captures(NULL, member->job);
        batch_keep_home(member->job, true);
    }
    for (uint32_t i = 0; i < batch->reasons.count; i++) text_release(batch->reasons.items[i]);
    if (batch->state) batch->state->job_table->planning--;
    free(batch->pinned_groups);
    free(batch->members.items);
    free(batch->candidates.items);
    free(batch->reasons.items);
    map_free(&batch->reason_by_cause);
    *batch = (struct batch){0};
    return 0;
}

static const struct box_type BATCH_BOX = {end_batch, 1};

struct batch *batch_begin(lua_State *L, struct state *state, struct scheduler *scheduler) {
    struct batch *batch = box_scoped(L, sizeof *batch, &BATCH_BOX);
    batch->state = state;
    batch->scheduler = scheduler;
    batch->box = lua_gettop(L);
    batch->serial = ++state->dispatch->batches;
    state->job_table->planning++;
    return batch;
}

void batch_reserve(lua_State *L, struct batch *batch) {
    vector_reserve(L, batch->members, 1);
    vector_reserve(L, batch->candidates, 1);
}

/* Jobs of one template get one verdict. Two stand for them all, which shows what they share. */
static bool has_representative(struct batch *batch, struct closure_template *closure_template) {
    struct representatives *representatives = &closure_template->representatives;
    if (representatives->batch != batch->serial)
        *representatives = (struct representatives){batch->serial, 0, 0};
    if (representatives->count == 2) return true;
    representatives->count++;
    representatives->last = batch->candidates.count;
    return false;
}

static enum role role_of(const struct job *job) {
    if (job->kind != LSCHED_ONCE) return ROLE_PERIODIC_JOB;
    return job->remembered ? ROLE_EXPORTED_JOB : ROLE_JOB;
}

struct member *batch_add(struct batch *batch, struct job *job, struct candidate candidate,
                         bool held) {
    struct member *member = &batch->members.items[batch->members.count++];
    *member = (struct member){.job = job, .candidate = batch->candidates.count, .held = held};
    if (job && job->closure_template && !candidate.stays &&
        has_representative(batch, job->closure_template)) {
        member->follows = true;
        member->candidate = job->closure_template->representatives.last;
    } else {
        if (job && candidate.role == ROLE_JOB) candidate.role = role_of(job);
        if (job && job->extra->period)
            candidate.rate = (float)LSCHED_SECOND / (float)job->extra->period;
        batch->candidates.items[batch->candidates.count++] = candidate;
    }
    return member;
}

void batch_add_value(lua_State *L, struct batch *batch, struct candidate candidate) {
    if (lua_getiuservalue(L, batch->box, 1) == LUA_TNIL) {
        lua_newtable(L);
        lua_copy(L, -1, -2);
        lua_setiuservalue(L, batch->box, 1);
    }
    lua_insert(L, -2);
    lua_rawseti(L, -2, batch->candidates.count);
    lua_pop(L, 1);
    batch_reserve(L, batch);
    batch_add(batch, NULL, candidate, false)->is_bystander = true;
}

/* ---- Deciding ---- */

static void push_subject(lua_State *L, const struct batch *batch, const struct member *member) {
    const struct job *job = member->job;
    if (!job) {
        lua_getiuservalue(L, batch->box, 1);
        lua_rawgeti(L, -1, member->candidate);
        lua_remove(L, -2);
    } else if (verdict_of(batch, member)->role == ROLE_ESCAPED) {
        activation_push_thread(L, job->extra->activation);
    } else {
        job_table_push_function(L, job);
    }
}

static uint32_t label_of(lua_State *L, int labels, const struct text *group, uint32_t index) {
    text_push(L, group);
    lua_pushvalue(L, -1);
    lua_Integer label = lua_rawget(L, labels) == LUA_TNIL ? index + 1 : lua_tointeger(L, -1);
    lua_pop(L, 1);
    lua_pushinteger(L, label);
    lua_rawset(L, labels);
    return (uint32_t)label;
}

/* Once the command's script has returned, only its last hook can look at what it leaves. */
static bool has_script_ended(const struct batch *batch) {
    const struct state *state = batch->state;
    if (state->scheduler || state->waits.parked < 2 || state->host->setup.embedded) return false;
    for (const struct scheduler *each = state->host->schedulers; each; each = each->next)
        if (hooks_have(&each->hooks, HOOK_ON_TERMINATED)) return false;
    return true;
}

bool batch_plan(lua_State *L, struct batch *batch, int source, bool live,
                struct allowance *allowance) {
    lua_createtable(L, (int)batch->candidates.count, 0);
    int functions = lua_gettop(L), labels = functions + 1;
    lua_newtable(L);
    FOR_EACH_MEMBER(member, batch) {
        if (member->follows) continue;
        push_subject(L, batch, member);
        lua_rawseti(L, functions, member->candidate + 1);
        const struct text *group = member->job ? member->job->extra->group : NULL;
        if (group) verdict_of(batch, member)->label = label_of(L, labels, group, member->candidate);
    }
    batch->live = live;
    struct plan_request request = {.candidates = batch->candidates.items,
                                   .count = batch->candidates.count,
                                   .functions = functions,
                                   .source = source,
                                   .options = {scheduler_for_placement(batch->scheduler),
                                               .script_ended = !live && has_script_ended(batch),
                                               .allowance = allowance},
                                   .rules = {live, .may_log = !batch->state->scheduler}};
    struct snapshot *inherited =
        source ? ((struct copy *)lua_touserdata(L, source))->snapshot : NULL;
    if (hooks_push_before_run(L, batch->scheduler, inherited)) request.before_run = lua_gettop(L);
    return plan_make(L, &request);
}

static struct text *reason_for(lua_State *L, struct batch *batch, const struct snapshot *snapshot,
                               const struct candidate *verdict) {
    uint32_t *known =
        map_slot(L, &batch->reason_by_cause, key_of_indexes(verdict->cause, verdict->reason));
    if (!*known) {
        vector_reserve(L, batch->reasons, 1);
        plan_push_reason(L, snapshot, verdict, batch->live);
        struct text *reason = text_new(L, -1);
        *known = vector_push(L, batch->reasons, reason) + 1;
        lua_pop(L, 1);
    }
    return text_retain(batch->reasons.items[*known - 1]);
}

void batch_record_verdict(lua_State *L, struct batch *batch, const struct snapshot *snapshot,
                          const struct member *member) {
    const struct candidate *verdict = verdict_of(batch, member);
    if (verdict->reason) job_extra(L, member->job);
    job_record_verdict(member->job, verdict,
                       verdict->reason ? reason_for(L, batch, snapshot, verdict) : NULL);
}

void batch_explain(lua_State *L, struct batch *batch, bool live) {
    batch_plan(L, batch, 0, live, NULL);
    const struct snapshot *snapshot = ((struct copy *)lua_touserdata(L, -1))->snapshot;
    FOR_EACH_MEMBER(member, batch) {
        /* Only a job that left early is held, and it has left whatever the script does next. */
        if (!member->is_bystander && !(member->held && batch->live))
            batch_record_verdict(L, batch, snapshot, member);
        member->held = false;
    }
}

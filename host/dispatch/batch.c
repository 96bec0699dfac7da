#include "host/dispatch/batch.h"

#include "host/analysis/plan.h"
#include "host/dispatch/pinned_group.h"
#include "host/job/activation.h"
#include "host/job/scheduler.h"

#include <stdlib.h>

enum { RUNS_PER_WORKER = 16, LOOK_AHEAD = 8 };

#define FOR_EACH_MEMBER(name, party)                                                               \
    for (struct member * (name) = (party)->members.items;                                          \
         (name) && (name) < (party)->members.items + (party)->members.count; (name)++)

static void keep_home(struct job *job, bool held) {
    job->stage = STAGE_HOME;
    job->placement = PLACE_HOME;
    if (held && lsched_move(job->scheduler->pool, job->id, job->home->place) == LSCHED_NO_MEMORY)
        job_abort(job, lsched_strerror(LSCHED_NO_MEMORY));
}

static int end_party(lua_State *L) {
    struct party *party = lua_touserdata(L, 1);
    for (int i = 0; i < party->workers; i++)
        if (party->colonies[i]) colony_leave(party->colonies[i], NULL);
    FOR_EACH_MEMBER(member, party) {
        if (!member->held) continue;
        cargo_drop(NULL, &member->job->cargo);
        keep_home(member->job, true);
    }
    for (uint32_t i = 0; i < party->reasons.count; i++) text_release(party->reasons.items[i]);
    if (party->state) party->state->planning--;
    free(party->colonies);
    free(party->members.items);
    free(party->candidates.items);
    free(party->reasons.items);
    map_free(&party->reason_by_cause);
    *party = (struct party){0};
    return 0;
}

static const struct box_type PARTY_BOX = {end_party, 1};

struct party *party_begin(lua_State *L, struct state *state, struct scheduler *scheduler) {
    struct party *party = box_scoped(L, sizeof *party, &PARTY_BOX);
    party->state = state;
    party->scheduler = scheduler;
    party->box = lua_gettop(L);
    party->serial = ++state->parties;
    state->planning++;
    return party;
}

void party_reserve(lua_State *L, struct party *party) {
    vector_reserve(L, party->members, 1);
    vector_reserve(L, party->candidates, 1);
}

/* Jobs of one stencil get one verdict. Two stand for them all, which shows what they share. */
static bool follows_kin(struct party *party, struct stencil *stencil) {
    struct delegation *delegation = &stencil->delegation;
    if (delegation->party != party->serial) *delegation = (struct delegation){party->serial, 0, 0};
    if (delegation->count == 2) return true;
    delegation->count++;
    delegation->last = party->candidates.count;
    return false;
}

struct member *party_add(struct party *party, struct job *job, struct candidate candidate,
                         bool held) {
    struct member *member = &party->members.items[party->members.count++];
    *member = (struct member){.job = job, .candidate = party->candidates.count, .held = held};
    if (job && job->stencil && !candidate.stays && follows_kin(party, job->stencil)) {
        member->follows = true;
        member->candidate = job->stencil->delegation.last;
        party->candidates.items[member->candidate].followers++;
    } else {
        candidate.periodic = job && job->kind != LSCHED_ONCE;
        party->candidates.items[party->candidates.count++] = candidate;
    }
    return member;
}

void party_add_value(lua_State *L, struct party *party, struct candidate candidate) {
    if (lua_getiuservalue(L, party->box, 1) == LUA_TNIL) {
        lua_newtable(L);
        lua_copy(L, -1, -2);
        lua_setiuservalue(L, party->box, 1);
    }
    lua_insert(L, -2);
    lua_rawseti(L, -2, party->candidates.count);
    lua_pop(L, 1);
    party_reserve(L, party);
    party_add(party, NULL, candidate, false)->untouchable = true;
}

/* ---- Deciding ---- */

static struct candidate *verdict_of(const struct party *party, const struct member *member) {
    return &party->candidates.items[member->candidate];
}

static void push_subject(lua_State *L, const struct party *party, const struct member *member) {
    const struct job *job = member->job;
    if (!job) {
        lua_getiuservalue(L, party->box, 1);
        lua_rawgeti(L, -1, member->candidate);
        lua_remove(L, -2);
    } else if (verdict_of(party, member)->suspended) {
        activation_push_thread(L, job->annex->activation);
    } else if (job->stencil) {
        stencil_push_witness(L, job->stencil);
    } else {
        household_push_known(L, job);
        lua_getiuservalue(L, -1, 1);
        lua_remove(L, -2);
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

const struct copy *party_plan(lua_State *L, struct party *party, int source, bool live) {
    lua_createtable(L, (int)party->candidates.count, 0);
    int functions = lua_gettop(L), labels = functions + 1;
    lua_newtable(L);
    FOR_EACH_MEMBER(member, party) {
        if (member->follows) continue;
        push_subject(L, party, member);
        lua_rawseti(L, functions, member->candidate + 1);
        const struct text *group = member->job ? member->job->annex->group : NULL;
        if (group) verdict_of(party, member)->label = label_of(L, labels, group, member->candidate);
    }
    party->live = live;
    const struct copy *originals =
        plan_make(L, &(struct plan_request){.candidates = party->candidates.items,
                                            .count = party->candidates.count,
                                            .functions = functions,
                                            .source = source,
                                            .scheduler = scheduler_for_placement(party->scheduler),
                                            .live = live});
    party->state->epoch++;
    return originals;
}

static struct text *reason_for(lua_State *L, struct party *party, const struct parcel *parcel,
                               const struct candidate *verdict) {
    uint32_t *known =
        map_slot(L, &party->reason_by_cause, key_of_indexes(verdict->cause, verdict->ground));
    if (!*known) {
        vector_reserve(L, party->reasons, 1);
        plan_push_reason(L, parcel, verdict, party->live);
        struct text *reason = text_new(L, -1);
        *known = vector_push(L, party->reasons, reason) + 1;
        lua_pop(L, 1);
    }
    return text_retain(party->reasons.items[*known - 1]);
}

/* Takes over the reference. Cannot raise if there is none. */
static void record_verdict(struct job *job, const struct candidate *verdict, struct text *reason) {
    atomic_store_explicit(&job->placement, (uint8_t)verdict->placement, memory_order_relaxed);
    if (!job_has_annex(job)) return;
    text_release(job->annex->reason);
    job->annex->reason = reason;
}

static void explain(lua_State *L, struct party *party, const struct parcel *parcel,
                    const struct member *member) {
    const struct candidate *verdict = verdict_of(party, member);
    if (verdict->ground) job_annex(L, member->job);
    record_verdict(member->job, verdict,
                   verdict->ground ? reason_for(L, party, parcel, verdict) : NULL);
}

void party_explain(lua_State *L, struct party *party, int originals) {
    const struct parcel *parcel = ((struct copy *)lua_touserdata(L, originals))->parcel;
    FOR_EACH_MEMBER(member, party) {
        /* Only a job that left early is held, and it has left whatever the script does next. */
        if (!member->untouchable && !(member->held && party->live))
            explain(L, party, parcel, member);
        member->held = false;
    }
}

/* ---- Leaving ---- */

/* A one-shot that is a group by itself may start on any worker, and is pinned when it does. */
static bool needs_worker_now(const struct candidate *verdict) {
    return verdict->placement == PLACE_PINNED && (verdict->periodic || !verdict->alone);
}

/* Groups take the workers in turn. Where there are thousands they go in runs, because neighbours
 * in memory slow each other down from different workers. */
static uint32_t next_worker(struct party *party) {
    uint32_t run = party->group_count / (RUNS_PER_WORKER * (uint32_t)party->workers) + 1;
    if (party->groups_placed++ % run == 0) party->state->last_worker++;
    return (party->state->last_worker - 1) % (uint32_t)party->workers + 1;
}

static void do_nothing(void *data, struct lsched_run *run) {
    (void)data, (void)run;
}

/* A group cannot be taken back once some of it has left, so its worker is started first. Once one
 * has failed to start, groups share those that have. 0 if there are none. */
static uint32_t next_started_worker(struct party *party) {
    bool may_start = !party->short_of_threads;
    for (int tries = 0; tries < party->workers; tries++, party->state->last_worker++) {
        uint32_t worker = next_worker(party);
        if (party->colonies[worker - 1]) return worker;
        if (!may_start) continue;
        struct lsched_task chore = {.fn = do_nothing, .place = (int)worker, .chore = true};
        if (lsched_schedule(party->scheduler->pool, &chore, NULL) == LSCHED_OK) return worker;
        party->short_of_threads = true;
    }
    return 0;
}

/* The choice is kept in the first member's `label`. NULL if there is no worker. */
static struct colony *colony_for(lua_State *L, struct party *party, struct parcel *parcel,
                                 const struct member *member) {
    if (!party->colonies) {
        int workers = lsched_get_config(party->scheduler->pool).workers;
        party->colonies = allocate(L, (size_t)(workers ? workers : 1) * sizeof(struct colony *));
        party->workers = workers ? workers : 1;
    }
    struct candidate *first = &party->candidates.items[verdict_of(party, member)->group];
    if (first == verdict_of(party, member)) first->label = next_started_worker(party);
    if (!first->label) return NULL;
    struct colony **colony = &party->colonies[first->label - 1];
    if (!*colony) *colony = colony_new(L, member->job, parcel, (int)first->label);
    return *colony;
}

/* Everything that can fail comes first, because a group must leave whole or not at all. */
static void prepare_places(lua_State *L, struct party *party, struct parcel *parcel) {
    for (uint32_t i = 0; i < party->candidates.count; i++)
        party->group_count +=
            party->candidates.items[i].group == i && needs_worker_now(&party->candidates.items[i]);
    FOR_EACH_MEMBER(member, party) {
        struct candidate *verdict = verdict_of(party, member);
        if (member->untouchable || !verdict->ground) continue;
        explain(L, party, parcel, member);
        if (!needs_worker_now(verdict)) continue;
        struct colony *colony = colony_for(L, party, parcel, member);
        if (colony)
            colony_reserve(L, colony);
        else
            verdict->placement = PLACE_HOME;
    }
}

static void load_cargo(lua_State *L, struct job *job, struct parcel *parcel,
                       const struct candidate *verdict) {
    cargo_drop(L, &job->cargo);
    job_load(job, (struct cargo){parcel_retain(parcel), verdict->root, verdict->watch});
}

/* False if the job stays. */
static bool equip(lua_State *L, struct party *party, struct parcel *parcel,
                  const struct member *member, enum stage stage) {
    const struct candidate *verdict = verdict_of(party, member);
    struct job *job = member->job;
    if (!verdict->ground) record_verdict(job, verdict, NULL);
    if (verdict->placement == PLACE_HOME) {
        cargo_drop(L, &job->cargo);
        if (verdict->watch && !party->live) load_cargo(L, job, parcel, verdict);
        keep_home(job, member->held);
        return false;
    }
    load_cargo(L, job, parcel, verdict);
    atomic_store_explicit(&job->stage, (uint8_t)stage, memory_order_release);
    job->crossed = job->departing = true;
    job->alone = verdict->alone;
    if (stage == STAGE_LENT) job->annex->loan.epoch = party->state->epoch;
    if (needs_worker_now(verdict))
        colony_add(party->colonies[party->candidates.items[verdict->group].label - 1], job);
    return true;
}

static void send(lua_State *L, struct job *job, bool held) {
    const struct colony *colony = colony_of(job);
    job->departing = false;
    enum lsched_status status =
        lsched_move(job->scheduler->pool, job->id, colony ? colony_worker(colony) : LSCHED_ANY);
    if (status == LSCHED_OK || status == LSCHED_ENDED || status == LSCHED_SHUT_DOWN) return;

    /* With no thread or no memory: a job that shares nothing can stay, and another must fail. */
    if (!job->alone) {
        job_abort(job, lsched_strerror(status));
        return;
    }
    cargo_drop(L, &job->cargo);
    keep_home(job, held);
}

/* A worker starts whatever has arrived, so jobs that are overdue must arrive in their order. */
static uint32_t send_in_order(lua_State *L, const struct party *party, void **list, size_t room) {
    size_t count = lsched_list_home(party->scheduler->pool, list, room);
    uint32_t sent = 0;
    for (size_t i = 0; i < count; i++) {
        if (i + LOOK_AHEAD < count) job_prefetch(list[i + LOOK_AHEAD]);
        struct job *job = list[i];
        sent += job->departing;
        if (job->departing) send(L, job, false);
    }
    return sent;
}

void party_leave(lua_State *L, struct party *party, int originals, enum stage stage) {
    struct parcel *parcel = ((struct copy *)lua_touserdata(L, originals))->parcel;
    bool parking = stage == STAGE_AWAY && !party->state->scheduler;
    /* Read once, since from here on a finaliser can schedule more. */
    size_t room = parking ? party->state->household.live : 0;
    void **list = lua_newuserdatauv(L, room * sizeof *list, 0);
    prepare_places(L, party, parcel);
    copy_keep(L, originals, false);

    uint32_t unsent = 0;
    FOR_EACH_MEMBER(member, party) {
        if (member->untouchable) continue;
        bool leaves = equip(L, party, parcel, member, stage);
        if (leaves && member->held && parking)
            lsched_move(party->scheduler->pool, member->job->id, LSCHED_HOME);
        member->held &= leaves;
        unsent += leaves;
    }
    if (parking && unsent) unsent -= send_in_order(L, party, list, room);
    FOR_EACH_MEMBER(member, party) {
        if (unsent && member->job && member->job->departing) send(L, member->job, member->held);
        member->held = false;
    }
    ((struct copy *)lua_touserdata(L, originals))->owns = false;
    cargo_drop(L, &(struct cargo){.parcel = parcel});
    lua_pop(L, 1);
}

#include "runtime/party.h"

#include "placement/plan.h"
#include "runtime/activation.h"
#include "runtime/colony.h"
#include "runtime/scheduler.h"

#include <stdlib.h>

enum { RUNS_PER_WORKER = 16 };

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
    for (uint32_t i = 0; i < party->members.count; i++) {
        const struct member *member = &party->members.items[i];
        if (member->held) {
            cargo_drop(NULL, &member->job->cargo);
            keep_home(member->job, true);
        }
        if (member->job) shareable_release(&member->job->base);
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
    state->planning++;
    return party;
}

void party_reserve(lua_State *L, struct party *party) {
    vector_reserve(L, party->members, 1);
    vector_reserve(L, party->candidates, 1);
}

struct member *party_add(struct party *party, struct job *job, struct candidate candidate,
                         bool held) {
    if (job) shareable_retain(&job->base);
    candidate.periodic = job && job->kind != LSCHED_ONCE;
    party->candidates.items[party->candidates.count++] = candidate;
    party->members.items[party->members.count] = (struct member){.job = job, .held = held};
    return &party->members.items[party->members.count++];
}

void party_add_value(lua_State *L, struct party *party, struct candidate candidate) {
    if (lua_getiuservalue(L, party->box, 1) == LUA_TNIL) {
        lua_newtable(L);
        lua_copy(L, -1, -2);
        lua_setiuservalue(L, party->box, 1);
    }
    lua_insert(L, -2);
    lua_rawseti(L, -2, party->members.count);
    lua_pop(L, 1);
    party_reserve(L, party);
    party_add(party, NULL, candidate, false)->untouchable = true;
}

/* ---- Deciding ---- */

static void push_subject(lua_State *L, const struct party *party, uint32_t index) {
    const struct job *job = party->members.items[index].job;
    if (!job) {
        lua_getiuservalue(L, party->box, 1);
        lua_rawgeti(L, -1, index);
        lua_remove(L, -2);
    } else if (party->candidates.items[index].suspended) {
        activation_push_thread(L, job->activation);
    } else {
        job_push_home_handle(L, job);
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
    lua_createtable(L, (int)party->members.count, 0);
    int functions = lua_gettop(L), labels = functions + 1;
    lua_newtable(L);
    for (uint32_t i = 0; i < party->members.count; i++) {
        const struct job *job = party->members.items[i].job;
        push_subject(L, party, i);
        lua_rawseti(L, functions, i + 1);
        if (job && job->group)
            party->candidates.items[i].label = label_of(L, labels, job->group, i);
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

static void explain(lua_State *L, struct party *party, const struct parcel *parcel,
                    uint32_t index) {
    struct job *job = party->members.items[index].job;
    const struct candidate *verdict = &party->candidates.items[index];
    struct text *reason = verdict->ground ? reason_for(L, party, parcel, verdict) : NULL;
    text_release(job->reason);
    job->reason = reason;
    job->placement = (uint8_t)verdict->placement;
}

void party_explain(lua_State *L, struct party *party, int originals) {
    const struct parcel *parcel = ((struct copy *)lua_touserdata(L, originals))->parcel;
    for (uint32_t i = 0; i < party->members.count; i++) {
        struct member *member = &party->members.items[i];
        /* Only a job that left early is held, and it has left whatever the script does next. */
        if (!member->untouchable && !(member->held && party->live)) explain(L, party, parcel, i);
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

/* The choice is kept in the first member's `label`. With no worker, the group stays at home. */
static int worker_for(lua_State *L, struct party *party, struct parcel *parcel, uint32_t index) {
    if (!party->colonies) {
        int workers = lsched_get_config(party->scheduler->pool).workers;
        party->colonies = allocate(L, (size_t)(workers ? workers : 1) * sizeof(struct colony *));
        party->workers = workers ? workers : 1;
    }
    struct candidate *first = &party->candidates.items[party->candidates.items[index].group];
    if (first == &party->candidates.items[index]) first->label = next_started_worker(party);
    int worker = (int)first->label;
    if (!worker) {
        party->candidates.items[index].placement = PLACE_HOME;
        return LSCHED_ANY;
    }
    struct colony **colony = &party->colonies[worker - 1];
    if (!*colony) *colony = colony_new(L, party->members.items[index].job, parcel, worker);
    return worker;
}

static void load_cargo(lua_State *L, struct job *job, struct parcel *parcel,
                       const struct candidate *verdict) {
    cargo_drop(L, &job->cargo);
    job_load(job, (struct cargo){parcel_retain(parcel), verdict->root, verdict->watch});
}

/* Everything that can fail comes first, because a group must leave whole or not at all. */
static void prepare_places(lua_State *L, struct party *party, struct parcel *parcel, int *places) {
    for (uint32_t i = 0; i < party->candidates.count; i++)
        party->group_count +=
            party->candidates.items[i].group == i && needs_worker_now(&party->candidates.items[i]);
    for (uint32_t i = 0; i < party->members.count; i++) {
        const struct member *member = &party->members.items[i];
        const struct candidate *verdict = &party->candidates.items[i];
        if (member->untouchable) continue;
        explain(L, party, parcel, i);
        places[i] = needs_worker_now(verdict) ? worker_for(L, party, parcel, i) : LSCHED_ANY;
        if (places[i] != LSCHED_ANY) colony_reserve(L, party->colonies[places[i] - 1]);
    }
}

static void send(lua_State *L, struct party *party, struct parcel *parcel, uint32_t index,
                 int place, enum stage stage) {
    struct member *member = &party->members.items[index];
    const struct candidate *verdict = &party->candidates.items[index];
    struct job *job = member->job;
    bool held = member->held;
    member->held = false;
    if (verdict->placement == PLACE_HOME) {
        cargo_drop(L, &job->cargo);
        if (verdict->watch && !party->live) load_cargo(L, job, parcel, verdict);
        keep_home(job, held);
        return;
    }
    load_cargo(L, job, parcel, verdict);
    job->stage = (uint8_t)stage;
    job->crossed = true;
    if (stage == STAGE_LENT) job->loan->epoch = party->state->epoch;
    if (place != LSCHED_ANY) colony_add(party->colonies[place - 1], job);
    enum lsched_status status = lsched_move(job->scheduler->pool, job->id, place);
    if (status == LSCHED_OK || status == LSCHED_ENDED || status == LSCHED_SHUT_DOWN) return;

    /* With no thread or no memory: a job that shares nothing can stay, and another must fail. */
    if (!verdict->alone) {
        job_abort(job, lsched_strerror(status));
        return;
    }
    cargo_drop(L, &job->cargo);
    keep_home(job, held);
}

void party_leave(lua_State *L, struct party *party, int originals, enum stage stage) {
    struct parcel *parcel = ((struct copy *)lua_touserdata(L, originals))->parcel;
    int *places = lua_newuserdatauv(L, party->members.count * sizeof *places, 0);
    prepare_places(L, party, parcel, places);
    copy_keep(L, originals, false);

    for (uint32_t i = 0; i < party->members.count; i++)
        if (!party->members.items[i].untouchable) send(L, party, parcel, i, places[i], stage);
    ((struct copy *)lua_touserdata(L, originals))->owns = false;
    cargo_drop(L, &(struct cargo){.parcel = parcel});
    lua_pop(L, 1);
}

#include "host/job/job_table.h"

#include "host/base/arena.h"
#include "host/job/host.h"
#include "host/job/job.h"
#include "host/job/result.h"
#include "host/job/scheduler.h"

#include <stdlib.h>

/* Under malloc, handles stay in address order for the collector only if they are made together,
 * and are too large for glibc to keep apart when they are freed. That nearly doubles the rate. */
enum { MAX_BLANKS = 512, HANDLE_SIZE_UNDER_MALLOC = 64 };

#define TOMBSTONE UINT32_MAX

struct handle {
    uint32_t slot; /* or TOMBSTONE */
    union {
        uint32_t serial; /* its job's, since slots are used again */
        struct {
            uint8_t outcome, placement, runs;
        } epitaph;
    };
};

static struct shareable *resolve(struct lender *lender, lua_State *L, int index);

void household_open(lua_State *L, struct household *household, bool has_arena) {
    household->handle_size = has_arena ? sizeof(struct handle) : HANDLE_SIZE_UNDER_MALLOC;
    if (!household->arena && !(household->arena = arena_new(true))) raise_no_memory(L);
    lua_newtable(L);
    household->anchors = luaL_ref(L, LUA_REGISTRYINDEX);
    push_registry_table(L, household, "v");
    household->weak_anchors = luaL_ref(L, LUA_REGISTRYINDEX);
    household->blanks = lua_newthread(L);
    luaL_ref(L, LUA_REGISTRYINDEX);
    household->lender.resolve = resolve;
    shareable_lend(L, &JOB_TYPE, &household->lender);
    household->metatable = luaL_ref(L, LUA_REGISTRYINDEX);
}

void household_disown_handles(lua_State *L, const struct household *household) {
    lua_rawgeti(L, LUA_REGISTRYINDEX, household->metatable);
    shareable_stop_lending(L);
}

void household_close(struct household *household) {
    for (uint32_t i = 0; i < household->slots.count; i++)
        if (household->slots.items[i] % SLOT_TAGS == SLOT_KEPT)
            shareable_release(&household_job_in(household->slots.items[i])->base);
    if (household->unfinished) shareable_release(household->unfinished);
    free(household->slots.items);
    arena_disown(household->arena);
    *household = (struct household){0};
}

/* ---- Slots ---- */

static uint32_t next_slot(const struct household *household) {
    return household->vacant ? household->vacant - 1 : household->slots.count;
}

static void occupy(struct household *household, struct handle *handle, struct job *job,
                   unsigned tag) {
    job->slot = handle->slot = next_slot(household);
    job->base.serial = handle->serial = ++household->serial;
    if (household->vacant)
        household->vacant = (uint32_t)(household->slots.items[job->slot] / SLOT_TAGS);
    else
        household->slots.count++;
    household->slots.items[job->slot] = (uintptr_t)job + tag;
    household->occupied++;
}

static void vacate(struct household *household, struct job *job) {
    household->slots.items[job->slot] = (uintptr_t)household->vacant * SLOT_TAGS + SLOT_VACANT;
    household->vacant = job->slot + 1;
    if (--household->occupied == 0) household->slots.count = household->vacant = 0;
    if (job->base.references == 1)
        job_destroy(&job->base);
    else
        shareable_release(&job->base);
}

static struct job *job_at(const struct household *household, uint32_t slot) {
    if (slot >= household->slots.count || household->slots.items[slot] % SLOT_TAGS == SLOT_VACANT)
        return NULL;
    return household_job_in(household->slots.items[slot]);
}

static struct job *job_of(const struct household *household, const struct handle *handle) {
    struct job *job = job_at(household, handle->slot);
    if (job) job_prefetch(job);
    return job && job->base.serial == handle->serial ? job : NULL;
}

/* ---- Anchors. A weak one is left behind, since the slot's next job replaces it. ---- */

static int anchors_of(const struct household *household, const struct job *job) {
    return job->anchored ? household->anchors : household->weak_anchors;
}

/* `handle` is an absolute index; or 0, to clear the anchor, which cannot raise. */
static void set_anchor(lua_State *L, int anchors, uint32_t slot, int handle) {
    lua_rawgeti(L, LUA_REGISTRYINDEX, anchors);
    if (handle)
        lua_pushvalue(L, handle);
    else
        lua_pushnil(L);
    lua_rawseti(L, -2, (lua_Integer)slot + 1);
    lua_pop(L, 1);
}

/* Pushes the anchors, and the job's handle or nil. */
static bool push_anchored(lua_State *L, const struct job *job) {
    lua_rawgeti(L, LUA_REGISTRYINDEX, anchors_of(&job->home->household, job));
    return lua_rawgeti(L, -1, (lua_Integer)job->slot + 1) != LUA_TNIL;
}

bool household_push_known(lua_State *L, const struct job *job) {
    bool known = push_anchored(L, job);
    if (known) lua_copy(L, -1, -2);
    lua_pop(L, known ? 1 : 2);
    return known;
}

/* ---- Entering ---- */

static void push_new_blank(lua_State *L, const struct household *household) {
    *(struct handle *)lua_newuserdatauv(L, household->handle_size, HANDLE_USER_VALUES) =
        (struct handle){TOMBSTONE, {0}};
    lua_rawgeti(L, LUA_REGISTRYINDEX, household->metatable);
    lua_setmetatable(L, -2);
}

void household_push_blank(lua_State *L, struct household *household) {
    if (household->blank_count > 0) {
        household->blank_count--;
        lua_xmove(household->blanks, L, 1);
        return;
    }
    int count = household->live < MAX_BLANKS ? (int)household->live + 1 : MAX_BLANKS;
    luaL_checkstack(L, count + LUA_MINSTACK, NULL);
    for (int i = 0; i < count; i++) push_new_blank(L, household);
    /* The stack gives the last first, and the collector likes them to be used in order. */
    if (!lua_checkstack(household->blanks, count)) raise_no_memory(L);
    for (int i = 1; i < count; i++, household->blank_count++) lua_xmove(L, household->blanks, 1);
}

void household_enter(lua_State *L, int handle, struct job *job, struct stencil *stencil) {
    struct household *household = &job->home->household;
    job->anchored = !stencil;
    vector_reserve(L, household->slots, 1);
    set_anchor(L, anchors_of(household, job), next_slot(household), handle);
    if (stencil) stencil_adopt(stencil, job);
    occupy(household, lua_touserdata(L, handle), job, SLOT_LIVE);
    household->live++;
}

void household_push_handle(lua_State *L, struct job *job) {
    struct state *state = state_of(L);
    struct household *household = &state->household;
    bool listed = job->home == state && job_at(household, job->slot) == job;
    if (listed && household_push_known(L, job)) return;
    if (listed && !job->ended) {
        push_new_blank(L, household);
        text_push(L, job->name);
        lua_setiuservalue(L, -2, HANDLE_NAME_OR_KEEPER);
        /* Either of those can run a finaliser, which may drain the job. */
        if (job_at(household, job->slot) == job && household_live_job(household, job->slot)) {
            *(struct handle *)lua_touserdata(L, -1) =
                (struct handle){job->slot, {job->base.serial}};
            set_anchor(L, household->weak_anchors, job->slot, lua_gettop(L));
            return;
        }
        lua_pop(L, 1);
    }
    shareable_push(L, &job->base);
}

/* ---- Keepers and tombstones ---- */

static int let_go(lua_State *L) {
    struct state *state = state_find(L);
    struct job *job = state ? job_of(&state->household, lua_touserdata(L, 1)) : NULL;
    if (job) vacate(&state->household, job);
    return 0;
}

static const struct box_type KEEPER_BOX = {let_go, 0};

static struct handle *push_keeper(lua_State *L) {
    struct handle *keeper = box_new(L, sizeof *keeper, &KEEPER_BOX);
    keeper->slot = TOMBSTONE;
    return keeper;
}

/* Called with a job and its handle. */
static int keep(lua_State *L) {
    struct job *job = lua_touserdata(L, 1);
    struct household *household = &job->home->household;
    struct handle *keeper = push_keeper(L);
    set_anchor(L, household->weak_anchors, job->slot, 2);
    *keeper = *(struct handle *)lua_touserdata(L, 2);
    lua_setiuservalue(L, 2, HANDLE_NAME_OR_KEEPER);
    household->slots.items[job->slot] += SLOT_KEPT;
    return 0;
}

static bool fits_on_tombstone(const struct job *job) {
    return job->base.references == 1 && !job->remembered && job->kind == LSCHED_ONCE &&
           !job->policy && job->outcome != OUTCOME_FAILED && !job->annex->result &&
           !job->annex->failures;
}

/* Gives the tombstone at `index` a job again, for calls that need one. */
static struct job *exhume(lua_State *L, struct state *state, int index) {
    struct handle *handle = lua_touserdata(L, index), *keeper = push_keeper(L);
    struct shareable **guard = shareable_new_handle(L, &JOB_TYPE);
    if (handle->slot == TOMBSTONE) { /* unless a finaliser has got there first */
        struct job *job = job_new(L, state, state->host->default_scheduler, NULL, 0);
        job_own(job);
        *guard = &job->base;
        job->outcome = handle->epitaph.outcome;
        job->placement = handle->epitaph.placement;
        job->runs = handle->epitaph.runs;
        job->ended = true;
        lua_getiuservalue(L, index, HANDLE_NAME_OR_KEEPER);
        job->name = text_new(L, -1);
        lua_pop(L, 1);
        vector_reserve(L, state->household.slots, 1);
        set_anchor(L, state->household.weak_anchors, next_slot(&state->household), index);
        *guard = NULL;
        occupy(&state->household, handle, job, SLOT_KEPT);
        *keeper = *handle;
        lua_pushvalue(L, -2);
        lua_setiuservalue(L, index, HANDLE_NAME_OR_KEEPER);
    }
    lua_pop(L, 2);
    return job_of(&state->household, handle);
}

/* NULL if a finaliser has saved a handle that was taken for collected, and its job has gone. */
static struct shareable *resolve(struct lender *lender, lua_State *L, int index) {
    const struct handle *handle = lua_touserdata(L, index);
    if (handle->slot != TOMBSTONE)
        return (struct shareable *)job_of((struct household *)lender, handle);
    if (handle->epitaph.outcome == OUTCOME_NONE) return NULL;
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    return (struct shareable *)exhume(L, state_of(L), lua_absindex(L, index));
}

/* ---- Draining ---- */

void household_report_end(struct job *job) {
    struct household *household = &job->home->household;
    const struct state *ran_in = atomic_load_explicit(&job->running_in, memory_order_relaxed);
    unsigned worker = ran_in ? (unsigned)ran_in->place : 0;
    unsigned list = (worker * LISTS_PER_WORKER + job->slot % LISTS_PER_WORKER) % ENDED_LISTS;
    job->tail[0] = atomic_load_explicit(&household->ended[list].first, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&household->ended[list].first, &job->tail[0], job))
        continue;
}

bool household_has_ended(const struct household *household) {
    for (int list = 0; list < ENDED_LISTS; list++)
        if (atomic_load_explicit(&household->ended[list].first, memory_order_relaxed)) return true;
    return false;
}

static struct job *take_ended(struct household *household) {
    if (household->draining_count == 0) {
#pragma GCC unroll 8
        for (int list = 0; list < ENDED_LISTS; list++)
            if (atomic_load_explicit(&household->ended[list].first, memory_order_relaxed))
                household->draining[household->draining_count++] =
                    atomic_exchange(&household->ended[list].first, NULL);
        if (household->draining_count == 0) return NULL;
    }
    if (++household->turn >= household->draining_count) household->turn = 0;
    struct job **head = &household->draining[household->turn], *job = *head;
    if ((*head = job->tail[0]))
        job_prefetch(*head);
    else
        *head = household->draining[--household->draining_count];
    return job;
}

static void drop_function(lua_State *L) {
    lua_getiuservalue(L, -1, HANDLE_CONTENTS);
    if (!result_is_cached(L, -1)) {
        lua_pushnil(L);
        lua_setiuservalue(L, -3, HANDLE_CONTENTS);
    }
    lua_pop(L, 1);
}

/* Makes the handle on top a tombstone, or gives it a keeper. False for want of memory. */
static bool settle_handle(lua_State *L, struct state *state, struct job *job) {
    if (job->anchored) drop_function(L);
    if (fits_on_tombstone(job)) {
        *(struct handle *)lua_touserdata(L, -1) = (struct handle){
            TOMBSTONE, .epitaph = {job->outcome, job->placement, (uint8_t)job->runs}};
    } else {
        lua_pushvalue(L, -1);
        lua_xmove(L, state->L, 1);
        if (!state_protect(state, keep, job, 1)) {
            lua_pop(state->L, 1);
            return false;
        }
    }
    if (job->anchored) set_anchor(L, state->household.anchors, job->slot, 0);
    job->anchored = false;
    return true;
}

static void unload(lua_State *L, struct state *state, struct job *job) {
    cargo_drop(L, &job->cargo);
    struct heritage *heritage = job->annex->heritage;
    if (heritage) {
        cargo_drop(L, &heritage->cargo);
        free(heritage);
        job->annex->heritage = NULL;
    }
    if (job->stencil) stencil_release(L, &state->stencils, job->stencil);
    job->stencil = NULL;
}

/* Finalisers can run, and drain, while a result is built; so the job is off the list by then. */
void household_drain(lua_State *L, struct state *state) {
    struct household *household = &state->household;
    for (struct job *job; !state->planning && (job = take_ended(household));) {
        if (L) result_bring_home(state, job);
        bool settled = !L || !push_anchored(L, job) || settle_handle(L, state, job);
        if (L) lua_pop(L, 2);
        if (!settled) {
            household_report_end(job);
            return;
        }
        bool kept = !household_live_job(household, job->slot);
        /* An ended job cannot be found, so with one reference it can gain no other. */
        if (kept || job->base.references > 1) job_own(job);
        unload(L, state, job);
        household->live--;
        if (!kept) vacate(household, job);
    }
}

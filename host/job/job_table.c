#include "host/job/job_table.h"

#include "host/base/arena.h"
#include "host/job/closure_template.h"
#include "host/job/host.h"
#include "host/job/job_placement.h"
#include "host/job/result.h"
#include "host/job/scheduler.h"

#include <stdlib.h>
#include <string.h>

/* Under malloc, handles stay in address order for the collector only if they are made together,
 * and are too large for glibc to keep apart when they are freed. That nearly doubles the rate. */
enum { MAX_BLANKS = 512, HANDLE_SIZE_UNDER_MALLOC = 64 };

#define TOMBSTONE UINT32_MAX

struct handle {
    uint32_t slot; /* or TOMBSTONE */
    union {
        uint32_t serial; /* its job's, since slots are used again */
        struct {
            uint8_t outcome, runs, placement : 4, asked_home : 4;
            uint8_t reason; /* its index in the job table's plus one, or 0 */
        } summary;
    };
};

static struct shareable *resolve(struct handle_owner *handle_owner, lua_State *L, int index);

void job_table_open(lua_State *L, struct job_table *job_table, bool has_arena) {
    job_table->handle_size = has_arena ? sizeof(struct handle) : HANDLE_SIZE_UNDER_MALLOC;
    if (!job_table->arena && !(job_table->arena = arena_new(true))) raise_no_memory(L);
    lua_newtable(L);
    job_table->anchors = luaL_ref(L, LUA_REGISTRYINDEX);
    push_registry_table(L, job_table, "v");
    job_table->weak_anchors = luaL_ref(L, LUA_REGISTRYINDEX);
    job_table->blanks = new_anchored_thread(L);
    job_table->handle_owner.resolve = resolve;
    shareable_push_owned_metatable(L, &JOB_TYPE, &job_table->handle_owner);
    job_table->metatable = luaL_ref(L, LUA_REGISTRYINDEX);
}

void job_table_disown_handles(lua_State *L, const struct job_table *job_table) {
    lua_rawgeti(L, LUA_REGISTRYINDEX, job_table->metatable);
    shareable_disown(L);
}

void job_table_close(struct job_table *job_table) {
    for (uint32_t i = 0; i < job_table->slots.count; i++)
        if (job_table->slots.items[i] % SLOT_TAGS == SLOT_KEPT)
            shareable_release(&job_table_job_in(job_table->slots.items[i])->base);
    if (job_table->unfinished) shareable_release(job_table->unfinished);
    for (int i = 0; i < TOMBSTONE_REASONS; i++) text_release(job_table->reasons[i]);
    free(job_table->slots.items);
    arena_disown(job_table->arena);
    *job_table = (struct job_table){0};
}

/* ---- Slots ---- */

static uint32_t next_slot(const struct job_table *job_table) {
    return job_table->vacant ? job_table->vacant - 1 : job_table->slots.count;
}

static void occupy(struct job_table *job_table, struct handle *handle, struct job *job,
                   unsigned tag) {
    job->slot = handle->slot = next_slot(job_table);
    job->base.serial = handle->serial = ++job_table->serial;
    if (job_table->vacant)
        job_table->vacant = (uint32_t)(job_table->slots.items[job->slot] / SLOT_TAGS);
    else
        job_table->slots.count++;
    job_table->slots.items[job->slot] = (uintptr_t)job + tag;
    job_table->occupied++;
}

static void vacate(struct job_table *job_table, struct job *job) {
    job_table->slots.items[job->slot] = (uintptr_t)job_table->vacant * SLOT_TAGS + SLOT_VACANT;
    job_table->vacant = job->slot + 1;
    if (--job_table->occupied == 0) job_table->slots.count = job_table->vacant = 0;
    if (job->base.references == 1)
        job_destroy(&job->base);
    else
        shareable_release(&job->base);
}

static struct job *job_at(const struct job_table *job_table, uint32_t slot) {
    if (slot >= job_table->slots.count || job_table->slots.items[slot] % SLOT_TAGS == SLOT_VACANT)
        return NULL;
    return job_table_job_in(job_table->slots.items[slot]);
}

static struct job *job_of(const struct job_table *job_table, const struct handle *handle) {
    struct job *job = job_at(job_table, handle->slot);
    if (job) job_prefetch(job);
    return job && job->base.serial == handle->serial ? job : NULL;
}

/* ---- Anchors. A weak one is left behind, since the slot's next job replaces it. ---- */

static int anchors_of(const struct job_table *job_table, const struct job *job) {
    return job->anchored ? job_table->anchors : job_table->weak_anchors;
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
    lua_rawgeti(L, LUA_REGISTRYINDEX, anchors_of(job->home->job_table, job));
    return lua_rawgeti(L, -1, (lua_Integer)job->slot + 1) != LUA_TNIL;
}

bool job_table_push_known(lua_State *L, const struct job *job) {
    bool known = push_anchored(L, job);
    if (known) lua_copy(L, -1, -2);
    lua_pop(L, known ? 1 : 2);
    return known;
}

void job_table_push_function(lua_State *L, const struct job *job) {
    if (job->closure_template) {
        template_push_sample(L, job->closure_template);
        return;
    }
    job_table_push_known(L, job);
    lua_getiuservalue(L, -1, HANDLE_CONTENTS);
    lua_remove(L, -2);
}

/* ---- Entering ---- */

static void push_new_blank(lua_State *L, const struct job_table *job_table) {
    *(struct handle *)lua_newuserdatauv(L, job_table->handle_size, HANDLE_USER_VALUES) =
        (struct handle){TOMBSTONE, {0}};
    lua_rawgeti(L, LUA_REGISTRYINDEX, job_table->metatable);
    lua_setmetatable(L, -2);
}

void job_table_push_blank(lua_State *L, struct job_table *job_table) {
    if (job_table->blank_count > 0) {
        job_table->blank_count--;
        lua_xmove(job_table->blanks, L, 1);
        return;
    }
    int count = job_table->live < MAX_BLANKS ? (int)job_table->live + 1 : MAX_BLANKS;
    luaL_checkstack(L, count + LUA_MINSTACK, NULL);
    for (int i = 0; i < count; i++) push_new_blank(L, job_table);
    /* The stack gives the last first, and the collector likes them to be used in order. */
    if (!lua_checkstack(job_table->blanks, count)) raise_no_memory(L);
    for (int i = 1; i < count; i++, job_table->blank_count++) lua_xmove(L, job_table->blanks, 1);
}

void job_table_enter(lua_State *L, int handle, struct job *job,
                     struct closure_template *closure_template) {
    struct job_table *job_table = job->home->job_table;
    job->anchored = !closure_template;
    vector_reserve(L, job_table->slots, 1);
    set_anchor(L, anchors_of(job_table, job), next_slot(job_table), handle);
    if (closure_template) template_adopt(closure_template, job);
    occupy(job_table, lua_touserdata(L, handle), job, SLOT_LIVE);
    job_table->live++;
}

void job_table_push_handle(lua_State *L, struct job *job) {
    struct state *state = state_of(L);
    struct job_table *job_table = state->job_table;
    bool listed = job->home == state && job_at(job_table, job->slot) == job;
    if (listed && job_table_push_known(L, job)) return;
    if (listed && !job->ended) {
        push_new_blank(L, job_table);
        text_push(L, job->name);
        lua_setiuservalue(L, -2, HANDLE_NAME_OR_FINALISER);
        /* Either of those can run a finaliser, which may drain the job. */
        if (job_at(job_table, job->slot) == job && job_table_live_job(job_table, job->slot)) {
            *(struct handle *)lua_touserdata(L, -1) =
                (struct handle){job->slot, {job->base.serial}};
            set_anchor(L, job_table->weak_anchors, job->slot, lua_gettop(L));
            return;
        }
        lua_pop(L, 1);
    }
    shareable_push(L, &job->base);
}

/* ---- Finalisers and tombstones ---- */

static int let_go(lua_State *L) {
    struct state *state = state_find(L);
    struct job *job = state ? job_of(state->job_table, lua_touserdata(L, 1)) : NULL;
    if (job) vacate(state->job_table, job);
    return 0;
}

static const struct box_type FINALISER_BOX = {let_go, 0};

static struct handle *push_finaliser(lua_State *L) {
    struct handle *finaliser = box_new(L, sizeof *finaliser, &FINALISER_BOX);
    finaliser->slot = TOMBSTONE;
    return finaliser;
}

/* Called with a job and its handle. */
static int keep(lua_State *L) {
    struct job *job = lua_touserdata(L, 1);
    struct job_table *job_table = job->home->job_table;
    struct handle *finaliser = push_finaliser(L);
    set_anchor(L, job_table->weak_anchors, job->slot, 2);
    *finaliser = *(struct handle *)lua_touserdata(L, 2);
    lua_setiuservalue(L, 2, HANDLE_NAME_OR_FINALISER);
    job_table->slots.items[job->slot] += SLOT_KEPT;
    return 0;
}

/* Whether its summary and name are all that `get` and `info` need. */
static bool fits_on_tombstone(const struct job *job) {
    const struct job_extra *extra = job->extra;
    return job->base.references == 1 && !job->remembered && job->kind == LSCHED_ONCE &&
           !job->options && job->outcome != OUTCOME_FAILED && !extra->result && !extra->failures &&
           !extra->last_error && !extra->trigger;
}

/* False if the table has no room for it. */
static bool number_reason(struct job_table *job_table, struct text *reason, uint8_t *number) {
    for (int i = 0; i < TOMBSTONE_REASONS; i++) {
        struct text **known = &job_table->reasons[i];
        if (!*known) *known = text_retain(reason);
        *number = (uint8_t)(i + 1);
        if (strcmp((*known)->bytes, reason->bytes) == 0) return true;
    }
    return false;
}

static bool make_tombstone(struct handle *handle, const struct job *job) {
    struct handle tombstone = {TOMBSTONE, .summary = {job->outcome, (uint8_t)job->runs,
                                                      job_placement(job), job->asked_home, 0}};
    struct text *reason = job->extra->reason;
    if (reason && !number_reason(job->home->job_table, reason, &tombstone.summary.reason))
        return false;
    *handle = tombstone;
    return true;
}

/* Gives the tombstone at `index` a job again, for calls that need one. */
static struct job *restore_job(lua_State *L, struct state *state, int index) {
    struct handle *handle = lua_touserdata(L, index), *finaliser = push_finaliser(L);
    struct shareable **guard = shareable_new_handle(L, &JOB_TYPE);
    if (handle->slot == TOMBSTONE) { /* unless a finaliser has got there first */
        struct job *job =
            job_new(L, state->job_table->arena, state, state->host->default_scheduler, NULL, 0);
        job_own(job);
        *guard = &job->base;
        job->outcome = handle->summary.outcome;
        job->placement = handle->summary.placement;
        job->runs = handle->summary.runs;
        job->asked_home = handle->summary.asked_home;
        if (handle->summary.reason)
            job_extra(L, job)->reason =
                text_retain(state->job_table->reasons[handle->summary.reason - 1]);
        job->ended = true;
        lua_getiuservalue(L, index, HANDLE_NAME_OR_FINALISER);
        job->name = text_new(L, -1);
        lua_pop(L, 1);
        vector_reserve(L, state->job_table->slots, 1);
        set_anchor(L, state->job_table->weak_anchors, next_slot(state->job_table), index);
        *guard = NULL;
        occupy(state->job_table, handle, job, SLOT_KEPT);
        *finaliser = *handle;
        lua_pushvalue(L, -2);
        lua_setiuservalue(L, index, HANDLE_NAME_OR_FINALISER);
    }
    lua_pop(L, 2);
    return job_of(state->job_table, handle);
}

/* NULL if a finaliser has saved a handle that was taken for collected, and its job has gone. */
static struct shareable *resolve(struct handle_owner *handle_owner, lua_State *L, int index) {
    const struct handle *handle = lua_touserdata(L, index);
    if (handle->slot != TOMBSTONE)
        return (struct shareable *)job_of((struct job_table *)handle_owner, handle);
    if (handle->summary.outcome == OUTCOME_NONE) return NULL;
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    return (struct shareable *)restore_job(L, state_of(L), lua_absindex(L, index));
}

/* ---- Draining ---- */

void job_table_report_end(struct job *job) {
    struct job_table *job_table = job->home->job_table;
    const struct state *ran_in = atomic_load_explicit(&job->running_in, memory_order_relaxed);
    unsigned worker = ran_in ? (unsigned)ran_in->vm.place : 0;
    unsigned list = (worker * LISTS_PER_WORKER + job->slot % LISTS_PER_WORKER) % ENDED_LISTS;
    job->tail[0] = atomic_load_explicit(&job_table->ended[list].first, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&job_table->ended[list].first, &job->tail[0], job))
        continue;
}

bool job_table_has_ended(const struct job_table *job_table) {
    for (int list = 0; list < ENDED_LISTS; list++)
        if (atomic_load_explicit(&job_table->ended[list].first, memory_order_relaxed)) return true;
    return false;
}

static struct job *take_ended(struct job_table *job_table) {
    if (job_table->draining_count == 0) {
#pragma GCC unroll 8
        for (int list = 0; list < ENDED_LISTS; list++)
            if (atomic_load_explicit(&job_table->ended[list].first, memory_order_relaxed))
                job_table->draining[job_table->draining_count++] =
                    atomic_exchange(&job_table->ended[list].first, NULL);
        if (job_table->draining_count == 0) return NULL;
    }
    if (++job_table->turn >= job_table->draining_count) job_table->turn = 0;
    struct job **head = &job_table->draining[job_table->turn], *job = *head;
    if ((*head = job->tail[0]))
        job_prefetch(*head);
    else
        *head = job_table->draining[--job_table->draining_count];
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

/* Makes the handle on top a tombstone, or gives it a finaliser. False for want of memory. */
static bool settle_handle(lua_State *L, struct state *state, struct job *job) {
    if (job->anchored) drop_function(L);
    if (!fits_on_tombstone(job) || !make_tombstone(lua_touserdata(L, -1), job)) {
        lua_pushvalue(L, -1);
        lua_xmove(L, state->vm.L, 1);
        if (!state_protect(state, keep, job, 1)) {
            lua_pop(state->vm.L, 1);
            return false;
        }
    }
    if (job->anchored) set_anchor(L, state->job_table->anchors, job->slot, 0);
    job->anchored = false;
    return true;
}

static void unload(lua_State *L, struct state *state, struct job *job) {
    captures_drop(L, &job->captures);
    captures_drop(L, &job->extra->parent_captures.captures);
    if (job->closure_template) template_release(L, state->templates, job->closure_template);
    job->closure_template = NULL;
}

/* Finalisers can run, and drain, while a result is built; so the job is off the list by then. */
void job_table_drain(lua_State *L, struct state *state) {
    struct job_table *job_table = state->job_table;
    for (struct job *job; !state->job_table->planning && (job = take_ended(job_table));) {
        if (L) result_bring_home(state, job);
        bool settled = !L || !push_anchored(L, job) || settle_handle(L, state, job);
        if (L) lua_pop(L, 2);
        if (!settled) {
            job_table_report_end(job);
            return;
        }
        bool kept = !job_table_live_job(job_table, job->slot);
        /* An ended job cannot be found, so with one reference it can gain no other. */
        if (kept || job->base.references > 1) job_own(job);
        unload(L, state, job);
        job_table->live--;
        if (!kept) vacate(job_table, job);
    }
}

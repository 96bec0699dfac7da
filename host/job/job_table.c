#include "host/job/job_table.h"

#include "host/base/arena.h"
#include "host/base/handle_table.h"
#include "host/bytecode/lua_internals.h"
#include "host/job/closure_template.h"
#include "host/job/result.h"
#include "host/job/tombstone.h"

#include <stdlib.h>

/* Under malloc, handles stay in address order for the collector only if they are made together,
 * and are too large for glibc to keep apart when they are freed. That nearly doubles the rate. */
enum { MAX_BLANKS = 512, HANDLE_SIZE_UNDER_MALLOC = 64 };

void job_table_open(lua_State *L, struct job_table *job_table, bool has_arena) {
    job_table->handle_size = has_arena ? sizeof(handle_word) : HANDLE_SIZE_UNDER_MALLOC;
    if (!job_table->arena && !(job_table->arena = arena_new(true))) raise_no_memory(L);
    lua_newtable(L);
    job_table->anchors_address = lua_topointer(L, -1);
    job_table->anchors = luaL_ref(L, LUA_REGISTRYINDEX);
    job_table->blanks = new_anchored_thread(L);
    shareable_push_metatable(L, &JOB_TYPE);
    job_table->metatable = luaL_ref(L, LUA_REGISTRYINDEX);
}

void job_table_disown_handles(lua_State *L, const struct job_table *job_table) {
    FOR_EACH_JOB(job, job_table) {
        if (!job_table_push_known(L, job)) continue;
        *(handle_word *)lua_touserdata(L, -1) = 0;
        lua_pop(L, 1);
    }
}

void job_table_close(struct job_table *job_table) {
    job_table_abandon(job_table);
    free(job_table->slots.items);
    arena_disown(job_table->arena);
    *job_table = (struct job_table){0};
}

/* ---- Slots ---- */

static uint32_t next_slot(const struct job_table *job_table) {
    return job_table->vacant ? job_table->vacant - 1 : job_table->slots.count;
}

static void occupy(struct job_table *job_table, struct job *job) {
    if (job_table->vacant)
        job_table->vacant = (uint32_t)(job_table->slots.items[job->slot] >> 1);
    else
        job_table->slots.count++;
    job_table->slots.items[job->slot] = (uintptr_t)job;
    job_table->live++;
}

static void vacate(struct job_table *job_table, const struct job *job) {
    job_table->slots.items[job->slot] = (uintptr_t)job_table->vacant << 1 | SLOT_VACANT;
    job_table->vacant = job->slot + 1;
    if (--job_table->live == 0) job_table->slots.count = job_table->vacant = 0;
}

bool job_table_holds(const struct state *state, const struct job *job) {
    return job->home == state && job->slot < state->job_table->slots.count &&
           job_table_at(state->job_table, job->slot) == job;
}

/* ---- Functions and handles ---- */

/* `value` is an absolute index; or 0, to clear the anchor, which cannot raise. */
static void set_anchor(lua_State *L, const struct job *job, int value) {
    lua_rawgeti(L, LUA_REGISTRYINDEX, job->home->job_table->anchors);
    if (value)
        lua_pushvalue(L, value);
    else
        lua_pushnil(L);
    lua_rawseti(L, -2, (lua_Integer)job->slot + 1);
    lua_pop(L, 1);
}

/* Pushes the anchors, and the job's. */
static void push_anchor(lua_State *L, const struct job *job) {
    lua_rawgeti(L, LUA_REGISTRYINDEX, job->home->job_table->anchors);
    lua_rawgeti(L, -1, (lua_Integer)job->slot + 1);
}

bool job_table_push_known(lua_State *L, const struct job *job) {
    if (!job->has_handle) return false;
    push_anchor(L, job);
    lua_replace(L, -2);
    return true;
}

void job_table_push_function(lua_State *L, const struct job *job) {
    if (job->closure_template) {
        template_push_sample(L, job->closure_template);
        return;
    }
    push_anchor(L, job);
    if (job->has_handle) lua_getiuservalue(L, -1, HANDLE_FUNCTION);
    lua_copy(L, -1, job->has_handle ? -3 : -2);
    lua_pop(L, job->has_handle ? 2 : 1);
}

void job_table_prefetch(const struct state *state, const struct job *job) {
    if (job->home != state) return;
    __builtin_prefetch(state->job_table->slots.items + job->slot, 1);
    list_prefetch(state->job_table->anchors_address, job->slot + 1);
}

static void push_new_blank(lua_State *L, const struct job_table *job_table) {
    *(handle_word *)lua_newuserdatauv(L, job_table->handle_size, HANDLE_FUNCTION) = 0;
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

static void give_handle(lua_State *L, struct job *job, int function, int handle) {
    set_anchor(L, job, handle);
    if (function) lua_pushvalue(L, function);
    if (function) lua_setiuservalue(L, handle, HANDLE_FUNCTION);
    *(handle_word *)lua_touserdata(L, handle) = (handle_word)job;
    job->has_handle = true;
}

/* False, with nothing pushed, if the job has no slot in this state. */
static bool push_from_slot(lua_State *L, const struct state *state, struct job *job) {
    if (job_table_holds(state, job) && !job->has_handle) {
        push_new_blank(L, state->job_table);
        /* That can run a finaliser, which may do the same, or drain the job. */
        int handle = lua_gettop(L);
        if (job_table_holds(state, job) && !job->has_handle) {
            job_table_push_function(L, job);
            give_handle(L, job, job->closure_template ? 0 : handle + 1, handle);
        }
        lua_settop(L, handle - 1);
    }
    return job_table_holds(state, job) && job_table_push_known(L, job);
}

void job_table_push_handle(lua_State *L, struct job *job) {
    if (!push_from_slot(L, state_of(L), job)) shareable_push(L, &job->base);
}

bool job_table_push_kept(lua_State *L, struct shareable *object) {
    struct job *job = (struct job *)object;
    const struct state *state = state_find(L);
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    if (!state || !push_from_slot(L, state, job)) return false;
    job->remembered = true;
    return true;
}

/* ---- Entering ---- */

void job_table_abandon(struct job_table *job_table) {
    if (job_table->unfinished) shareable_release(&job_table->unfinished->base);
    job_table->unfinished = NULL;
}

struct job *job_table_begin(lua_State *L, struct state *home, struct scheduler *scheduler,
                            size_t values_size, bool with_extra) {
    struct job_table *job_table = home->job_table;
    job_table_abandon(job_table);
    return job_table->unfinished =
               job_new(L, job_table->arena, home, scheduler, values_size, with_extra);
}

void job_table_enter(lua_State *L, struct job *job, int function, int handle) {
    struct job_table *job_table = job->home->job_table;
    vector_reserve(L, job_table->slots, 1);
    job->slot = next_slot(job_table);
    if (handle)
        give_handle(L, job, function, handle);
    else if (function)
        set_anchor(L, job, function);
    occupy(job_table, job);
    job_table->unfinished = NULL;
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

/* Called with a job, and its handle. */
static int hold_job(lua_State *L) {
    struct job *job = lua_touserdata(L, 1);
    handle_table_reserve(L);
    /* Its own result or error may hold it too, and counts no reference. */
    if (job->base.references > 1 || job->wants_handle || job->extra->last_error)
        shareable_remember(L, 2);
    handle_table_add(L, 2, &job->base);
    return 0;
}

/* False for want of memory. */
static bool settle_handle(lua_State *L, struct state *state, struct job *job) {
    push_anchor(L, job);
    if (!tombstone_make(lua_touserdata(L, -1), job)) {
        lua_pushvalue(L, -1);
        lua_xmove(L, state->vm.L, 1);
        if (!state_protect(state, hold_job, job, 1)) {
            lua_pop(state->vm.L, 1);
            lua_pop(L, 2);
            return false;
        }
    }
    lua_pushnil(L);
    lua_setiuservalue(L, -2, HANDLE_FUNCTION);
    lua_pushnil(L);
    lua_rawseti(L, -3, (lua_Integer)job->slot + 1);
    lua_pop(L, 2);
    return true;
}

static void unload(lua_State *L, struct state *state, struct job *job) {
    captures_drop(L, &job->captures);
    captures_drop(L, &job->extra->parent_captures.captures);
    if (job->closure_template)
        template_release(L, state->templates, job->closure_template);
    else if (L && !job->has_handle)
        set_anchor(L, job, 0);
    job->has_handle = false;
    job->closure_template = NULL;
}

/* Finalisers can run, and drain, while a result is built; so the job is off the list by then. */
void job_table_drain(lua_State *L, struct state *state) {
    struct job_table *job_table = state->job_table;
    for (struct job *job; !job_table->planning && (job = take_ended(job_table));) {
        if (L) result_bring_home(state, job);
        if (L && job->has_handle && !settle_handle(L, state, job)) {
            job_table_report_end(job);
            return;
        }
        unload(L, state, job);
        vacate(job_table, job);
        /* An ended job cannot be found, so with one reference it can gain no other. */
        if (job->base.references == 1) {
            job_destroy(&job->base);
        } else {
            job_own(job);
            shareable_release(&job->base);
        }
    }
}

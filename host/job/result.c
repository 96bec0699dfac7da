#include "host/job/result.h"

#include "host/copy/describe.h"
#include "host/copy/library.h"
#include "host/copy/pack.h"
#include "host/copy/snapshot_hold.h"
#include "host/copy/unpack.h"
#include "host/job/gc_pressure.h"
#include "host/job/host.h"
#include "host/job/job_table.h"
#include "host/job/reload_hooks.h"
#include "host/job/scheduler.h"
#include "host/vm/error.h"

/* ---- Results in a handle's user value: a list, or one that is neither nil nor a table ---- */

void result_push_list(lua_State *L, int first, int count) {
    lua_createtable(L, count + 1, 0);
    lua_pushinteger(L, count);
    lua_rawseti(L, -2, 1);
    for (int i = 0; i < count; i++) {
        lua_pushvalue(L, first + i);
        lua_rawseti(L, -2, i + 2);
    }
}

static bool needs_no_list(lua_State *L, int first, int count) {
    int type = count == 1 ? lua_type(L, first) : LUA_TNIL;
    return type != LUA_TNIL && type != LUA_TTABLE;
}

static void cache(lua_State *L, int handle, int first, int count) {
    if (needs_no_list(L, first, count))
        lua_pushvalue(L, first);
    else
        result_push_list(L, first, count);
    lua_setiuservalue(L, handle, HANDLE_RESULTS);
}

/* Negative, with nothing pushed, if the handle has no results. */
static int push_cached(lua_State *L, int handle) {
    int type = lua_getiuservalue(L, handle, HANDLE_RESULTS);
    if (type == LUA_TNIL) lua_pop(L, 1);
    if (type != LUA_TTABLE) return type == LUA_TNIL ? -1 : 1;
    int list = lua_gettop(L);
    lua_rawgeti(L, list, 1);
    int count = (int)lua_tointeger(L, -1);
    lua_pop(L, 1);
    luaL_checkstack(L, count + LUA_MINSTACK, "too many results");
    for (int i = 0; i < count; i++) lua_rawgeti(L, list, i + 2);
    lua_remove(L, list);
    return count;
}

/* ---- Packing ---- */

static void replace_snapshot(struct snapshot **slot, struct snapshot *snapshot) {
    snapshot_release(*slot);
    *slot = snapshot;
}

/* Objects do, and so do strings that are too long for a scalar. */
static bool needs_packer(lua_State *L, int first, int count) {
    for (int i = first; i < first + count; i++)
        if (is_object(lua_type(L, i)) || lua_rawlen(L, i) > UINT16_MAX) return true;
    return false;
}

/* Returns the first node that cannot move, or 0. May leave more on the stack. */
static uint32_t pack_into(lua_State *L, struct snapshot **slot, struct job *job, int first,
                          int count, int source, bool is_error) {
    if (!needs_packer(L, first, count)) {
        replace_snapshot(slot, snapshot_new(L));
        for (int i = first; i < first + count; i++) {
            struct value value = snapshot_scalar(L, *slot, i);
            vector_push(L, (*slot)->roots, value);
        }
        gc_pressure_note_result(job->scheduler->host, *slot);
        return 0;
    }
    struct packer *packer = pack_begin(L, PACK_VALUES, source);
    packer->snapshot->owner = &job->base;
    for (int i = first; i < first + count; i++) {
        struct value value = pack_value(packer, i);
        vector_push(L, packer->snapshot->roots, value);
    }
    /* An error at home is asked for without its handle, by the hooks and by info. */
    if (!source && is_error) copy_keep(L, packer->copy, false);
    replace_snapshot(slot, pack_take(packer));
    gc_pressure_note_result(job->scheduler->host, *slot);
    return packer->first_immovable;
}

/* Makes result_push raise the message on top, which it pops, in any state but the home. */
static void refuse(lua_State *L, struct job *job) {
    pack_into(L, &job_extra(L, job)->result, job, lua_gettop(L), 1, 0, false);
    job->extra->result_cannot_move = true;
    lua_pop(L, 1);
}

static void pack_results(lua_State *L, struct job *job, int first, int count, int source) {
    int top = lua_gettop(L);
    uint32_t immovable = pack_into(L, &job_extra(L, job)->result, job, first, count, source, false);
    if (immovable) {
        describe_variable(L, job->extra->result, immovable);
        describe_obstacle(L, job->extra->result, immovable);
        lua_pushfstring(L,
                        "the result of task \"%s\" cannot leave the Lua state that made it: %s %s",
                        job->name->bytes, lua_tostring(L, -2), lua_tostring(L, -1));
        refuse(L, job);
    }
    box_unwind(L, top);
}

/* Whether anything can ask for its results, so that it needs a handle to keep them. */
static bool is_known(const struct job *job) {
    return job->has_handle || job->base.references > 1 ||
           hooks_have(&job->scheduler->hooks, HOOK_AFTER_RUN);
}

static bool is_known_elsewhere(const struct job *job) {
    return job->crossed || job->extra->listed;
}

static void cache_at_home(lua_State *L, struct job *job, int first, int count) {
    if (!is_known(job)) return;
    if (!job_table_push_known(L, job)) job_table_push_handle(L, job);
    cache(L, lua_gettop(L), first, count);
    lua_pop(L, 1);
}

void result_keep(lua_State *L, struct job *job, int first, int source) {
    int count = lua_gettop(L) - first + 1;
    luaL_checkstack(L, LUA_MINSTACK, "too many results");
    /* These may ask after the handle, and what it holds, has been collected. */
    bool outlives_handle = hooks_have(&job->scheduler->hooks, HOOK_AFTER_RUN) ||
                           (!source && !job->has_handle && job->base.references > 1);
    if (!source) cache_at_home(L, job, first, count);
    if (source || is_known_elsewhere(job) || outlives_handle)
        pack_results(L, job, first, count, source);
}

bool result_keep_simple(lua_State *L, struct job *job) {
    if (job->stage != STAGE_HOME || is_known_elsewhere(job) ||
        hooks_have(&job->scheduler->hooks, HOOK_AFTER_RUN))
        return false;
    if (!job->has_handle) return !is_known(job);
    if (!needs_no_list(L, 1, lua_gettop(L))) return false;
    job_table_push_known(L, job);
    cache(L, 2, 1, 1);
    return true;
}

void result_keep_error(lua_State *L, struct job *job, int error, int message, int source,
                       bool final) {
    int top = lua_gettop(L);
    if (final && !source) cache_at_home(L, job, error, 1);
    job_extra(L, job)->result_cannot_move = false;
    if (pack_into(L, &job->extra->result, job, error, 1, source, true))
        pack_into(L, &job->extra->result, job, message, 1, 0, true);
    box_unwind(L, top);

    pthread_mutex_lock(&job->scheduler->host->lock);
    struct snapshot *previous = job->extra->last_error;
    job->extra->last_error = snapshot_retain(job->extra->result);
    pthread_mutex_unlock(&job->scheduler->host->lock);
    snapshot_release(previous);
    if (!final) replace_snapshot(&job->extra->result, NULL);
}

/* ---- Fetching ---- */

int result_push(lua_State *L, struct job *job, int handle) {
    struct reload_hooks *hooks = job->scheduler->host->reload_hooks;
    if (hooks) hooks->fetch(hooks, state_of(L), job);
    int count = push_cached(L, handle);
    if (count >= 0) return count;
    if (!job->extra->result) return 0;
    /* The hooks and info get an error too, without its handle. */
    count =
        (job->outcome == OUTCOME_FAILED ? unpack_roots_once : unpack_roots)(L, job->extra->result);
    if (job->extra->result_cannot_move) luaL_error(L, "%s", lua_tostring(L, -1));
    /* Asking twice gives the same tables. */
    if (job->extra->result->nodes.count > 1) cache(L, handle, lua_gettop(L) - count + 1, count);
    return count;
}

int result_push_from_tombstone(lua_State *L, int handle) {
    struct state *state = state_of(L);
    struct reload_hooks *hooks = state->host->reload_hooks;
    if (hooks) hooks->wait(hooks, state, NULL); /* as fetching counts as a wait */
    int count = push_cached(L, handle);
    return count < 0 ? 0 : count;
}

int result_raise(lua_State *L, struct job *job, int handle) {
    if (job->outcome == OUTCOME_CANCELLED) {
        lua_pushfstring(L, "task \"%s\" was cancelled", job->name->bytes);
        push_error_of_kind(L, "cancelled");
        return lua_error(L);
    }
    job_collect(job);
    if (result_push(L, job, handle) == 0)
        lua_pushfstring(L, "task \"%s\" failed for want of memory or a thread", job->name->bytes);
    return lua_error(L);
}

void result_push_last_error(lua_State *L, struct job *job) {
    struct snapshot *error = snapshot_hold(L, &job->extra->last_error, &job->scheduler->host->lock);
    if (error)
        unpack_roots_once(L, error);
    else
        lua_pushnil(L);
    lua_remove(L, -2);
}

static int bring_home(lua_State *L) {
    struct job *job = lua_touserdata(L, 1);
    if (!is_known(job)) return 0;
    job_table_push_handle(L, job);
    shareable_remember(L, 2); /* its pinned group may bring the result again */
    if (!job->extra->result_cannot_move) result_push(L, job, 2);
    return 0;
}

void result_bring_home(struct state *state, struct job *job) {
    if (job->extra->result && job->extra->result->source && job->outcome != OUTCOME_CANCELLED)
        state_inspect(state, bring_home, job, "bring a task's result home");
}

void result_on_crossing(lua_State *L, int handle) {
    struct job *job = (struct job *)shareable_test(L, handle);
    if (job->home != state_find(L)) return;
    job->remembered = true;
    if (job->crossed) return;
    job->crossed = true;
    if (job->extra->result) return;
    int first = lua_gettop(L) + 1, count = push_cached(L, handle);
    if (count < 0) return;
    pack_results(L, job, first, count, 0);
    lua_settop(L, first - 1);
}

/* ---- For placement ---- */

enum future result_push_future(lua_State *L, int handle) {
    struct job *job = (struct job *)shareable_test(L, handle);
    int top = lua_gettop(L), count = 0;
    if (!job_has_outcome(job)) {
        const struct state *state = state_find(L);
        if (state && job_table_holds(state, job)) {
            job_table_push_function(L, job);
            return FUTURE_PENDING;
        }
    } else if (job->outcome == OUTCOME_CANCELLED || (count = push_cached(L, handle)) >= 0 ||
               !job->extra->result_cannot_move) {
        if (count < 0) count = result_push(L, job, handle);
        result_push_list(L, top + 1, count);
        lua_copy(L, -1, top + 1);
        lua_settop(L, top + 1);
        return job->outcome == OUTCOME_DONE ? FUTURE_RETURNED : FUTURE_RAISED;
    }
    lua_settop(L, top);
    lua_pushnil(L);
    return FUTURE_UNKNOWN;
}

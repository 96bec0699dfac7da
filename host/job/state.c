#include "host/job/state.h"

#include "core/base/waiter.h"
#include "host/copy/snapshot.h"
#include "host/job/host.h"
#include "host/job/scheduler.h"
#include "host/vm/log.h"

#include <stdlib.h>

static const char STATE = 0;

struct state *state_find(lua_State *L) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &STATE);
    struct state *state = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return state;
}

struct state *state_of(lua_State *L) {
    struct state *state = state_find(L);
    if (!state) luaL_error(L, "sched cannot be used while its Lua state is closing");
    return state;
}

void state_attach(lua_State *L, struct state *state) {
    lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
    state->script_thread = state->main = lua_tothread(L, -1);
    lua_pop(L, 1);
    lua_State *own = lua_newthread(L);
    luaL_ref(L, LUA_REGISTRYINDEX);
    job_table_open(L, &state->job_table, state->owned);
    templates_open(L, &state->templates);
    state->hot_objects = lua_newthread(L);
    luaL_ref(L, LUA_REGISTRYINDEX);
    lua_pushlightuserdata(L, state);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &STATE);
    state->L = own;
}

void state_detach(lua_State *L) {
    job_table_disown_handles(L, &state_of(L)->job_table);
    lua_pushnil(L);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &STATE);
}

void state_free(struct state *state) {
    job_table_close(&state->job_table);
    templates_free(&state->templates);
    map_free(&state->reported);
    name_cache_free(&state->names);
    snapshot_unobserve(state->hot);
    text_release(state->recent_runs.slow_job);
    state->hot = NULL;
    state->recent_runs.slow_job = NULL;
    state->spare_activations = NULL;
    state->spare_count = 0;
    state->L = state->main = NULL;
}

bool state_protect(struct state *state, lua_CFunction function, void *argument, int values) {
    lua_State *L = state->L;
    lua_pushcfunction(L, function);
    lua_pushlightuserdata(L, argument);
    if (values) lua_rotate(L, -values - 2, 2);
    return lua_pcall(L, values + 1, 0, 0) == LUA_OK;
}

bool state_attempt(struct state *state, lua_CFunction function, void *argument, const char *doing) {
    if (state_protect(state, function, argument, 0)) return true;
    bool is_text = lua_type(state->L, -1) == LUA_TSTRING;
    log_printf(&state->host->setup, LSCHED_LOG_ERROR, NULL, "cannot %s: %s", doing,
               is_text ? lua_tostring(state->L, -1) : luaL_typename(state->L, -1));
    lua_pop(state->L, 1);
    return false;
}

void state_wake(struct state *state) {
    if (state->scheduler)
        lsched_nudge(state->scheduler->pool, state->place);
    else
        waiter_wake(state->host->waiter);
}

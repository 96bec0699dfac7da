/* A scheduler in a Lua state that the application owns. */
#include "host/api/module.h"
#include "host/job/host.h"
#include "host/job/host_lifecycle.h"
#include "host/job/poll_fd.h"
#include "host/job/scheduler.h"
#include "host/job/wait.h"
#include "host/metrics/metrics.h"
#include "host/vm/stdlib_overrides.h"

#include <stdlib.h>

static enum lsched_status protect(lua_State *L, lua_CFunction function, void *argument) {
    if (!lua_checkstack(L, 2)) return LSCHED_NO_MEMORY;
    lua_pushcfunction(L, function);
    lua_pushlightuserdata(L, argument);
    int status = lua_pcall(L, 1, 0, 0);
    if (status == LUA_OK) return LSCHED_OK;
    lua_pop(L, 1);
    return status == LUA_ERRMEM ? LSCHED_NO_MEMORY : LSCHED_INVALID;
}

static int free_script_stats(lua_State *L) {
    struct script_stats **box = lua_touserdata(L, 1);
    if (*box && script_stats_close(*box)) free(*box);
    *box = NULL;
    return 0;
}

/* Its box is older than the host's, so it is finalised later. */
static struct script_stats *new_script_stats(lua_State *L) {
    static const struct box_type BOX = {free_script_stats, 0};
    struct script_stats **box = box_new(L, sizeof(void *), &BOX);
    luaL_ref(L, LUA_REGISTRYINDEX);
    script_stats_open(*box = allocate(L, sizeof **box));
    return *box;
}

static int attach(lua_State *L) {
    struct host_setup *setup = lua_touserdata(L, 1);
    setup->config.omitted_libraries = stdlib_reconcile(L, setup->config.omitted_libraries);
    setup->observer = &new_script_stats(L)->observer;
    module_install(L, setup);
    return 0;
}

enum lsched_status lsched_lua_attach(lua_State *L, const struct lsched_lua_config *config) {
    struct host_setup setup = {.embedded = true};
    if (config) setup.config = *config;
    if (state_find(L) || !host_config_is_valid(&setup.config)) return LSCHED_INVALID;
    return protect(L, attach, &setup);
}

static int poll_home(lua_State *L) {
    wait_poll(L, state_of(L), *(lsched_nanos *)lua_touserdata(L, 1));
    return 0;
}

enum lsched_status lsched_lua_poll(lua_State *L, lsched_nanos budget) {
    const struct state *state = state_find(L);
    if (!state || state_current(state) || state->scheduler) return LSCHED_INVALID;
    return protect(L, poll_home, &budget);
}

int lsched_lua_fd(lua_State *L) {
    const struct state *state = state_find(L);
    return state && !state->scheduler ? poll_fd_open(state->host) : -1;
}

lsched *lsched_lua_pool(lua_State *L) {
    const struct state *state = state_find(L);
    return state ? state->host->default_scheduler->pool : NULL;
}

char *lsched_lua_metrics(lua_State *L) {
    const struct state *state = state_find(L);
    struct observer *observer = state ? state->host->setup.observer : NULL;
    return observer ? metrics_text((struct script_stats *)observer) : NULL;
}

void *lsched_lua_context(lua_State *L) {
    const struct state *state = state_find(L);
    return state ? state->host->setup.config.context : NULL;
}

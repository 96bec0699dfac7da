#include "host/api/module.h"

#include "host/api/api.h"
#include "host/copy/library.h"
#include "host/dispatch/dispatch_run.h"
#include "host/job/host_lifecycle.h"
#include "host/job/state_lifecycle.h"
#include "host/vm/interrupt.h"

static const char MODULE = 0;

static const struct function {
    const char *name;
    lua_CFunction call;
    enum call_trait trait;
} FUNCTIONS[] = {
    {"after", api_after, CALL_SCHEDULES},
    {"every_rate", api_every_rate, CALL_SCHEDULES},
    {"every_delay", api_every_delay, CALL_SCHEDULES},
    {"submit", api_submit, CALL_SCHEDULES},
    {"at", api_at, CALL_SCHEDULES},
    {"cron", api_cron, CALL_SCHEDULES},
    {"all", api_all, CALL_ALL},
    {"any", api_any, CALL_ANY},
    {"run", api_run, CALL_PLAIN},
    {"sleep", api_sleep, CALL_WAITS},
    {"readable", api_readable, CALL_POLLS},
    {"writable", api_writable, CALL_POLLS},
    {"exec", api_exec, CALL_EXEC},
    {"command", api_command, CALL_COMMAND},
    {"http", api_http, CALL_WAITS},
    {"queue", api_queue, CALL_QUEUE},
    {"poll", api_poll, CALL_WAITS},
    {"fd", api_fd, CALL_AT_HOME},
    {"advance", api_advance, CALL_AT_HOME},
    {"set_time", api_set_time, CALL_AT_HOME},
    {"await_termination", api_await_termination, CALL_WAITS},
    {"configure", api_configure, CALL_CONFIGURE},
    {"new", api_new, CALL_AT_HOME},
    {"now", api_now, CALL_PLAIN},
    {"time", api_time, CALL_PLAIN},
    {"worker", api_worker, CALL_PLAIN},
    {"state", api_state, CALL_PLAIN},
    {"stats", api_stats, CALL_PLAIN},
    {"tasks", api_tasks, CALL_TASKS},
    {"prestart", api_prestart, CALL_PLAIN},
    {"shutdown", api_shutdown, CALL_PLAIN},
    {"shutdown_now", api_shutdown_now, CALL_TASKS},
    {"log", api_log, CALL_PLAIN},
    {"shared", api_shared, CALL_SHARED},
    {"channel", api_channel, CALL_CHANNEL},
    {"const", api_const, CALL_CONST},
    {"per_worker", api_per_worker, CALL_PER_WORKER},
};

struct scheduler *api_scheduler(lua_State *L) {
    const handle_word *handle = lua_touserdata(L, lua_upvalueindex(1));
    struct scheduler *scheduler = (struct scheduler *)handle_object(*handle);
    if (!scheduler) luaL_error(L, "sched cannot be used while its Lua state is closing");
    return scheduler;
}

static int refuse(lua_State *L) {
    lua_Debug frame = {0};
    if (lua_getstack(L, 0, &frame)) lua_getinfo(L, "n", &frame);
    return luaL_error(L, "cannot call '%s': this application has left it out of sched",
                      frame.name ? frame.name : "?");
}

static bool is_omitted(lua_CFunction function, const struct lsched_lua_config *config) {
    const unsigned run_programs = LSCHED_LUA_OS | LSCHED_LUA_IO;
    if (function == api_http) return config->omitted_features & LSCHED_LUA_HTTP;
    if (function == api_queue) return config->omitted_features & LSCHED_LUA_QUEUE;
    return (function == api_exec || function == api_command) &&
           (config->omitted_features & LSCHED_LUA_EXEC ||
            (config->omitted_libraries & run_programs) == run_programs);
}

void api_push_table(lua_State *L) {
    const struct lsched_lua_config *config = &state_of(L)->host->setup.config;
    lua_createtable(L, 0, sizeof FUNCTIONS / sizeof *FUNCTIONS + 2);
    for (size_t i = 0; i < sizeof FUNCTIONS / sizeof *FUNCTIONS; i++) {
        lua_pushvalue(L, -2);
        if (is_omitted(FUNCTIONS[i].call, config))
            shareable_bind(L, refuse, CALL_PLAIN);
        else
            shareable_bind(L, FUNCTIONS[i].call, FUNCTIONS[i].trait);
        lua_setfield(L, -2, FUNCTIONS[i].name);
    }
    lua_pushlightuserdata(L, NULL);
    lua_setfield(L, -2, "null");
    lua_pushliteral(L, LSCHED_VERSION);
    lua_setfield(L, -2, "_VERSION");
    lua_pushvalue(L, -1);
    lua_setiuservalue(L, -3, 1);
}

static struct host *start_host(lua_State *L, const struct host_setup *setup) {
    /* An earlier try may have run out of memory half-way. */
    struct state *state = state_find(L);
    struct host *host = state ? state->host : host_open(L, setup, &DISPATCHER);
    state_override_stdlib(L, host->root);
    host->open_module = luaopen_sched;
    return host;
}

/* Opening it again in one state gives the same table. */
int luaopen_sched(lua_State *L) {
    luaL_checkversion(L);
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &MODULE) != LUA_TNIL) return 1;
    static const struct host_setup AS_MODULE = {.config.interrupt_signal =
                                                    DEFAULT_INTERRUPT_SIGNAL};
    const struct state *state = state_find(L);
    struct host *host = state && state->host->open_module ? state->host : start_host(L, &AS_MODULE);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    lua_pushcfunction(L, luaopen_sched);
    lua_setfield(L, -2, "sched");
    lua_pushcfunction(L, luaopen_sched_socket);
    lua_setfield(L, -2, "sched.socket");
    shareable_push(L, &host->default_scheduler->base);
    api_push_table(L);
    library_adopt(L, -1, "sched");
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &MODULE);
    return 1;
}

struct host *module_install(lua_State *L, const struct host_setup *setup) {
    struct host *host = start_host(L, setup);
    luaL_requiref(L, "sched", luaopen_sched, true);
    lua_pop(L, 1);
    return host;
}

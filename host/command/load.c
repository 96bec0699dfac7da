#include "host/command/load.h"

#include "host/base/interpreter.h"
#include "host/command/crontab.h"
#include "host/command/history/history.h"
#include "host/command/log/logger.h"
#include "host/command/run_task.h"
#include "host/job/scheduler.h"
#include "host/job/scheduler_lifecycle.h"
#include "host/vm/interrupt.h"

#include <string.h>
#include <sys/stat.h>

enum exit_status load_in_new_state(lua_CFunction body, void *context,
                                   void (*failed)(void *context, const char *why)) {
    const char *why = lsched_strerror(LSCHED_NO_MEMORY);
    lua_State *L = interpreter_new(&(struct lsched_lua_config){0});
    if (L) {
        lua_pushcfunction(L, body);
        lua_pushlightuserdata(L, context);
        bool ran = lua_pcall(L, 1, 1, 0) == LUA_OK;
        why = ran ? NULL : lua_isstring(L, -1) ? lua_tostring(L, -1) : "the script failed";
    }
    if (why) failed ? failed(context, why) : logger_fatal("%s", why);
    enum exit_status status = why ? STATUS_FAILURE : (enum exit_status)lua_tointeger(L, -1);
    if (L) lua_close(L);
    return status;
}

static const char *script_path(const struct invocation *invocation) {
    const char *path = invocation->script ? invocation->argv[invocation->script] : NULL;
    return path && !invocation->crontabs && strcmp(path, "-") != 0 ? path : NULL;
}

static void set_arguments(lua_State *L, const struct invocation *invocation) {
    lua_newtable(L);
    for (int i = 0; i < invocation->argc; i++) {
        lua_pushstring(L, invocation->argv[i]);
        lua_rawseti(L, -2, i - invocation->script);
    }
    lua_setglobal(L, "arg");
}

struct host *load_host(lua_State *L, const struct invocation *invocation, struct stores *stores) {
    struct host_setup setup = {.config.interrupt_signal = DEFAULT_INTERRUPT_SIGNAL,
                               .owned = true,
                               .take_record = logger_take,
                               .logs_successes = invocation->log_successes,
                               .observer = invocation->observer,
                               .stores = stores};
    history_listen(&setup);
    struct host *host = script_set_up(L, &setup, script_path(invocation));
    interrupt_claim_thread(&host->root->vm);
    set_arguments(L, invocation);
    host->default_scheduler->grace = invocation->grace;
    if (invocation->workers >= 0)
        scheduler_resize(host->default_scheduler, (int)invocation->workers);
    return host;
}

/* Upvalues: the invocation, then the -e code and the script, either of which may be nil. */
static int call_chunks(lua_State *L) {
    const struct invocation *invocation = lua_touserdata(L, lua_upvalueindex(1));
    if (invocation->code) {
        lua_pushvalue(L, lua_upvalueindex(2));
        lua_call(L, 0, 0);
    }
    if (!invocation->script) return 0;
    int count = invocation->argc - invocation->script - 1;
    luaL_checkstack(L, count + 1, "too many arguments");
    lua_pushvalue(L, lua_upvalueindex(3));
    for (int i = 1; i <= count; i++) lua_pushstring(L, invocation->argv[invocation->script + i]);
    lua_call(L, count, 0);
    return 0;
}

static void push_script(lua_State *L, const struct invocation *invocation) {
    const char *code = invocation->code;
    lua_pushlightuserdata(L, (void *)invocation);
    if (!code)
        lua_pushnil(L);
    else if (luaL_loadbuffer(L, code, strlen(code), "=(command line)") != LUA_OK)
        lua_error(L);
    if (!invocation->script)
        lua_pushnil(L);
    else if (luaL_loadfile(L, script_path(invocation)) != LUA_OK)
        lua_error(L);
    lua_pushcclosure(L, call_chunks, 3);
}

void load_and_call(lua_State *L, struct host *host, const struct invocation *invocation) {
    (invocation->crontabs ? crontab_push_script : push_script)(L, invocation);
    if (invocation->command == COMMAND_RUN_TASK)
        run_task(L, host, invocation->operand);
    else if (!script_call(L, host))
        lua_error(L);
}

static bool is_stream(const char *path) {
    struct stat file;
    return strcmp(path, "-") == 0 || (stat(path, &file) == 0 && !S_ISREG(file.st_mode));
}

bool load_is_repeatable(const struct invocation *invocation) {
    int files = invocation->crontabs ? invocation->crontabs : invocation->script != 0;
    for (int i = 0; i < files; i++)
        if (is_stream(invocation->argv[invocation->script + i])) return false;
    return invocation->command != COMMAND_RUN_TASK;
}

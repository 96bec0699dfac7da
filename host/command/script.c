#include "command/script.h"

#include "api/api.h"
#include "api/module.h"

#include <lualib.h>
#include <string.h>

static const char *script_path(const struct invocation *invocation) {
    const char *path = invocation->script ? invocation->argv[invocation->script] : NULL;
    return path && strcmp(path, "-") != 0 ? path : NULL;
}

static void set_arguments(lua_State *L, const struct invocation *invocation) {
    lua_newtable(L);
    for (int i = 0; i < invocation->argc; i++) {
        lua_pushstring(L, invocation->argv[i]);
        lua_rawseti(L, -2, i - invocation->script);
    }
    lua_setglobal(L, "arg");
}

static void search_beside(lua_State *L, const char *path) {
    const char *slash = strrchr(path, '/');
    const char *folder = slash ? lua_pushlstring(L, path, (size_t)(slash - path)) : ".";
    /* A search path has no way to quote these. */
    if (strpbrk(folder, LUA_PATH_SEP LUA_PATH_MARK)) return;
    lua_getglobal(L, "package");
    lua_pushfstring(L, "%s/?.lua;%s/?/init.lua;", folder, folder);
    lua_getfield(L, -2, "path");
    lua_concat(L, 2);
    lua_setfield(L, -2, "path");
    lua_pushfstring(L, "%s/?.so;", folder);
    lua_getfield(L, -2, "cpath");
    lua_concat(L, 2);
    lua_setfield(L, -2, "cpath");
}

struct host *script_furnish(lua_State *L, const struct invocation *invocation) {
    int top = lua_gettop(L);
    luaL_openlibs(L);
    luaL_requiref(L, "sched", module_open_owned, true);
    set_arguments(L, invocation);
    if (script_path(invocation)) search_beside(L, script_path(invocation));
    lua_settop(L, top);
    lua_gc(L, LUA_GCGEN, 0, 0); /* as the lua command does */

    struct host *host = host_open(L);
    host->default_scheduler->grace = invocation->grace;
    if (invocation->workers >= 0) {
        struct lsched_config config = lsched_get_config(host->default_scheduler->pool);
        config.workers = invocation->workers;
        lsched_configure(host->default_scheduler->pool, &config);
    }
    return host;
}

/* ---- The script ---- */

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

void script_load(lua_State *L, const struct invocation *invocation) {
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

static bool is_at_top_level(lua_State *L) {
    lua_Debug frame;
    for (int level = 1; lua_getstack(L, level, &frame); level++) {
        lua_getinfo(L, "S", &frame);
        if (strcmp(frame.what, "Lua") == 0) return false;
    }
    return true;
}

/* A traceback adds nothing to an error in the script's own lines, which names its line already. */
static int explain(lua_State *L) {
    const char *message = luaL_tolstring(L, 1, NULL);
    if (lua_type(L, 1) == LUA_TSTRING && is_at_top_level(L)) return 1;
    luaL_traceback(L, L, message, 1);
    luaL_gsub(L, lua_tostring(L, -1), "\n\t[C]: in ?", "");
    return 1;
}

bool script_call(lua_State *L, struct host *host) {
    lua_pushcfunction(L, explain);
    lua_insert(L, -2);
    bool returned = lua_pcall(L, 0, 0, -2) == LUA_OK;
    /* From here on a signal must let the runs finish, not interrupt the wait for them. */
    host->root.parked++;
    bool interrupted = atomic_exchange(&host->root.script_interrupted, false);
    if (!returned && !interrupted) fprintf(stderr, "sched: %s\n", lua_tostring(L, -1));
    lua_pop(L, returned ? 1 : 2);
    return returned || interrupted;
}

/* ---- Its tasks ---- */

static struct scheduler *first_busy(const struct host *host) {
    for (struct scheduler *each = host->schedulers; each; each = each->next)
        if (!each->virtual_clock && !each->abandoned &&
            (!lsched_is_idle(each->pool) || scheduler_status(each) == LSCHED_SHUTDOWN))
            return each;
    return NULL;
}

bool script_finish(lua_State *L, struct host *host) {
    for (struct scheduler *busy; (busy = first_busy(host));) {
        shareable_push(L, &busy->base);
        lua_pushcclosure(L, api_run, 1);
        /* Only a signal that was already on its way to the script can raise here harmlessly. */
        if (lua_pcall(L, 0, 0, 0) == LUA_OK) continue;
        if (!atomic_exchange(&host->root.script_interrupted, false)) lua_error(L);
        lua_pop(L, 1);
    }
    uint64_t uncollected = host->uncollected;
    for (const struct scheduler *each = host->schedulers; each; each = each->next)
        uncollected += each->uncollected + each->abandoned;
    return uncollected == 0;
}

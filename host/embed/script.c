#include "host/embed/script.h"

#include "host/api/api.h"
#include "host/api/module.h"
#include "host/job/host_lifecycle.h"
#include "host/vm/interrupt.h"
#include "host/vm/stdlib_overrides.h"

#include <string.h>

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

struct host *script_set_up(lua_State *L, const struct host_setup *setup, const char *path) {
    int top = lua_gettop(L);
    stdlib_open(L, setup->config.omitted_libraries);
    struct host *host = module_install(L, setup);
    if (path && !(setup->config.omitted_libraries & LSCHED_LUA_PACKAGE)) search_beside(L, path);
    lua_settop(L, top);
    return host;
}

/* ---- The script ---- */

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
    struct vm *vm = &host->root->vm;
    struct memory_scope outer = vm_enter_script(vm, 0);
    bool returned = lua_pcall(L, 0, 0, -2) == LUA_OK;
    vm_leave_script(vm, outer);
    /* From here on a signal must let the runs finish, not interrupt the wait for them. */
    host->root->waits.parked++;
    bool interrupted = interrupt_forget_script(vm);
    lua_remove(L, returned ? -1 : -2);
    if (!returned && interrupted) lua_pop(L, 1);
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

bool script_wait(lua_State *L, struct host *host, int arguments) {
    /* Only a signal that was already on its way to the script can raise here harmlessly. */
    if (lua_pcall(L, arguments, 0, 0) == LUA_OK) return true;
    if (!interrupt_forget_script(&host->root->vm)) return false;
    lua_pop(L, 1);
    return true;
}

bool script_is_idle(const struct host *host) {
    return !first_busy(host);
}

bool script_finish(lua_State *L, struct host *host) {
    for (struct scheduler *busy; (busy = first_busy(host));) {
        shareable_push(L, &busy->base);
        shareable_bind(L, api_run, CALL_PLAIN);
        if (!script_wait(L, host, 0)) lua_error(L);
    }
    uint64_t uncollected = host->uncollected;
    for (const struct scheduler *each = host->schedulers; each; each = each->next)
        uncollected += each->uncollected + each->abandoned;
    return uncollected == 0;
}

void script_stop(struct host *host, bool interrupt_runs) {
    if (!host->root->waits.parked) interrupt_script(&host->root->vm);
    host_stop(host, interrupt_runs);
}

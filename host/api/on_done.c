/* task:on_done. Placement keeps at home a job that calls it, unless it has on = "worker". */
#include "host/api/api.h"

#include "host/job/hooks.h"

enum { TASK = 1, FUNCTION };

/* Closures in Lua, so that placement sees which task each function gets. */
static const char BINDERS[] = "return function(task, fn) return function() fn(task) end end, "
                              "function(task, fn) return function() task:wait() fn(task) end end";

static void push_callback(lua_State *L, bool waits) {
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, BINDERS + waits) == LUA_TNIL) {
        if (luaL_loadbuffer(L, BINDERS, sizeof BINDERS - 1, "=task:on_done") != LUA_OK)
            lua_error(L);
        lua_call(L, 0, 1 + waits);
        lua_pushvalue(L, -1);
        lua_rawsetp(L, LUA_REGISTRYINDEX, BINDERS + waits);
    }
    lua_pushvalue(L, TASK);
    lua_pushvalue(L, FUNCTION);
    lua_call(L, 2, 1);
}

/* A worker runs only jobs, and its caller's changes go home only when its children have ended. */
static void submit_child(lua_State *L, struct scheduler *scheduler) {
    shareable_push(L, &scheduler->base);
    shareable_bind(L, api_submit, CALL_SCHEDULES);
    lua_insert(L, -2);
    lua_newtable(L);
    set_text(L, "on", "home");
    set_text(L, "name", "on_done");
    lua_call(L, 2, 0);
}

int api_on_done(lua_State *L) {
    struct job *job = shareable_check(L, TASK, &JOB_TYPE);
    check_callable((struct call){L, "task:on_done"}, FUNCTION, "the argument");
    struct scheduler *worker_of = state_of(L)->scheduler;
    push_callback(L, worker_of != NULL);
    if (worker_of)
        submit_child(L, worker_of);
    else
        hooks_on_done(L, job);
    lua_pushvalue(L, TASK);
    return 1;
}

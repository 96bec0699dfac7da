/* sched.const and sched.per_worker. */
#include "api/api.h"

#include "copy/constant.h"
#include "placement/plan.h"
#include "runtime/host.h"
#include "runtime/log.h"

#include <stdlib.h>

int api_const(lua_State *L) {
    if (!lua_istable(L, 1))
        call_error((struct call){L, "sched.const"}, "the value must be a table");
    constant_declare(L, 1);
    lua_pushvalue(L, 1);
    return 1;
}

/* ---- per_worker. Its function crosses like any of ours, taking `open` and `close` along. ---- */

enum { TOKEN = 1, TRAIT, OPEN, CLOSE }; /* the function's upvalues */
enum { RESOURCE = 1, RESOURCE_CLOSE };  /* the user values of an open resource */

static const char RESOURCES = 0; /* a token's handle -> this state's resource */

static void free_token(struct shareable *token) {
    free(token);
}

static const struct shareable_type TOKEN_TYPE = {.name = "per_worker", .destroy = free_token};

static int close_resource(lua_State *L) {
    const struct state *state = state_find(L);
    if (lua_getiuservalue(L, 1, RESOURCE_CLOSE) == LUA_TNIL) return 0;
    lua_getiuservalue(L, 1, RESOURCE);
    if (lua_pcall(L, 1, 0, 0) != LUA_OK && state)
        log_format(&state->host->setup, LSCHED_LOG_ERROR, NULL,
                   "cannot close a per_worker resource: %s", luaL_tolstring(L, -1, NULL));
    return 0;
}

static const struct box_type RESOURCE_BOX = {close_resource, RESOURCE_CLOSE};

static int get_resource(lua_State *L) {
    lua_settop(L, 0);
    push_registry_table(L, &RESOURCES, NULL);
    lua_pushvalue(L, lua_upvalueindex(TOKEN));
    if (lua_rawget(L, 1) != LUA_TNIL) {
        lua_getiuservalue(L, -1, RESOURCE);
        return 1;
    }
    lua_pushvalue(L, lua_upvalueindex(OPEN));
    lua_call(L, 0, LUA_MULTRET);
    /* A failure, as in `return nil, why`, is passed on and not kept. */
    if (!lua_toboolean(L, 3)) return lua_gettop(L) - 2;

    lua_settop(L, 3);
    lua_pushvalue(L, lua_upvalueindex(TOKEN));
    box_new(L, 0, &RESOURCE_BOX);
    lua_pushvalue(L, 3);
    lua_setiuservalue(L, -2, RESOURCE);
    lua_pushvalue(L, lua_upvalueindex(CLOSE));
    lua_setiuservalue(L, -2, RESOURCE_CLOSE);
    lua_rawset(L, 1);
    return 1;
}

int api_per_worker(lua_State *L) {
    struct call call = {L, "sched.per_worker"};
    lua_settop(L, 2);
    for (int i = 1; i <= (lua_isnil(L, 2) ? 1 : 2); i++) {
        const char *what = i == 1 ? "the open function" : "the close function";
        check_callable(call, i, what);
        if (!plan_for_every_worker(L, i))
            call_error(call, "%s is copied to every worker, but %s", what, lua_tostring(L, -1));
        lua_pop(L, 1);
    }
    shareable_new(L, &TOKEN_TYPE, sizeof(struct shareable));
    lua_pushinteger(L, CALL_PLAIN);
    lua_pushvalue(L, 1);
    lua_pushvalue(L, 2);
    lua_pushcclosure(L, get_resource, CLOSE);
    return 1;
}

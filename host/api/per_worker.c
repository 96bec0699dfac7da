/* sched.const and sched.per_worker. */
#include "host/api/api.h"

#include "host/analysis/plan.h"
#include "host/copy/constant.h"
#include "host/copy/library.h"
#include "host/job/host.h"
#include "host/vm/log.h"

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

static const char RESOURCES = 0; /* token -> this state's resource; at 1, when to sweep */
static const char ORPHANS = 0;   /* value -> the resource that it is, weak keys */

/* Stands for one per_worker in every state. Its memory lasts while any has a resource for it. */
struct token {
    struct shareable base;
    _Atomic uint32_t observers;
};

static void unobserve(struct shareable *token) {
    if (--((struct token *)token)->observers == 0) free(token);
}

static const struct shareable_type TOKEN_TYPE = {.name = "per_worker", .destroy = unobserve};

static int close_resource(lua_State *L) {
    struct shareable **token = lua_touserdata(L, 1);
    if (*token) unobserve(*token);
    *token = NULL;
    const struct state *state = state_find(L);
    if (lua_getiuservalue(L, 1, RESOURCE_CLOSE) == LUA_TNIL) return 0;
    lua_getiuservalue(L, 1, RESOURCE);
    if (lua_pcall(L, 1, 0, 0) != LUA_OK && state)
        log_printf(&state->host->setup, LSCHED_LOG_ERROR, NULL,
                   "cannot close a per_worker resource: %s", luaL_tolstring(L, -1, NULL));
    return 0;
}

static const struct box_type RESOURCE_BOX = {close_resource, RESOURCE_CLOSE};

/* A resource whose function no state holds is closed once nothing holds its value either. Returns
 * how many others there are. */
static lua_Integer sweep(lua_State *L, int resources) {
    lua_Integer left = 0;
    for (lua_pushnil(L); lua_next(L, resources); lua_pop(L, 1)) {
        const struct shareable *token = lua_touserdata(L, -2);
        if (!token || token->references > 0) {
            left++;
            continue;
        }
        if (is_object(lua_getiuservalue(L, -1, RESOURCE))) {
            lua_pushvalue(L, -2);
            set_weak_field(L, &ORPHANS, -2);
        }
        lua_pushnil(L);
        lua_rawsetp(L, resources, token);
        lua_pop(L, 1);
    }
    return left;
}

static int get_resource(lua_State *L) {
    enum { TABLE = 1, VALUE = 3 };
    struct token *token = shareable_check(L, lua_upvalueindex(TOKEN), &TOKEN_TYPE);
    lua_settop(L, 0);
    push_registry_table(L, &RESOURCES, NULL);
    if (lua_rawgetp(L, TABLE, token) != LUA_TNIL) {
        lua_getiuservalue(L, -1, RESOURCE);
        return 1;
    }
    lua_pushvalue(L, lua_upvalueindex(OPEN));
    lua_call(L, 0, LUA_MULTRET);
    /* A failure, as in `return nil, why`, is passed on and not kept. */
    if (!lua_toboolean(L, VALUE)) return lua_gettop(L) - VALUE + 1;
    lua_settop(L, VALUE);
    *(struct token **)box_new(L, sizeof(void *), &RESOURCE_BOX) = token;
    token->observers++;
    lua_pushvalue(L, VALUE);
    lua_setiuservalue(L, -2, RESOURCE);
    lua_pushvalue(L, lua_upvalueindex(CLOSE));
    lua_setiuservalue(L, -2, RESOURCE_CLOSE);
    lua_rawsetp(L, TABLE, token);
    sweep_if_due(L, TABLE, sweep);
    return 1;
}

int api_per_worker(lua_State *L) {
    struct call call = {L, "sched.per_worker"};
    lua_settop(L, 2);
    for (int i = 1; i <= (lua_isnil(L, 2) ? 1 : 2); i++) {
        const char *what = i == 1 ? "the open function" : "the close function";
        check_callable(call, i, what);
        if (!plan_for_every_worker(L, i, ROLE_RESOURCE, false))
            call_error(call, "%s is copied to every worker, but %s", what, lua_tostring(L, -1));
        lua_pop(L, 1);
    }
    struct token *token = shareable_new(L, &TOKEN_TYPE, sizeof *token);
    token->observers = 1; /* for all its handles together */
    lua_pushinteger(L, CALL_RESOURCE);
    lua_pushvalue(L, 1);
    lua_pushvalue(L, 2);
    lua_pushcclosure(L, get_resource, CLOSE);
    return 1;
}

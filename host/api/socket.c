/* Opens sched.socket, which is lua/sched/socket.lua, and gives it name lookups. */
#include "host/api/api.h"

#include "core/io/resolver.h"
#include "host/api/module.h"
#include "host/job/async_op.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>

static const unsigned char SOURCE[] = {
#include "lua/sched/socket.inc"
};

struct lookup_op {
    struct async_op base;
    const char *name;
    int family;
    struct lookup *lookup;
};

static void start(lua_State *L, struct async_op *base) {
    struct lookup_op *op = (struct lookup_op *)base;
    if (!(op->lookup = lookup_start(op->name, op->family, async_op_complete, op)))
        luaL_error(L, "cannot start a thread to look up %s: %s", op->name, strerror(errno));
}

static bool cancel(struct async_op *base) {
    (void)base;
    return true;
}

static int push_addresses(lua_State *L, struct async_op *base) {
    const char *error = "timeout";
    const struct addrinfo *each =
        base->done ? lookup_result(((struct lookup_op *)base)->lookup, &error) : NULL;
    if (!each) {
        lua_pushnil(L);
        lua_pushstring(L, error);
        return 2;
    }
    lua_newtable(L);
    for (lua_Integer i = 1; each; each = each->ai_next) {
        char text[NI_MAXHOST] = "";
        getnameinfo(each->ai_addr, each->ai_addrlen, text, sizeof text, NULL, 0, NI_NUMERICHOST);
        lua_pushstring(L, text);
        lua_rawseti(L, -2, i++);
    }
    return 1;
}

static void close_lookup(struct async_op *base) {
    lookup_free(((struct lookup_op *)base)->lookup);
}

static const struct async_op_type LOOKUP = {sizeof(struct lookup_op), start, cancel, push_addresses,
                                            close_lookup};

/* look_up(name, family, timeout) returns a list of numeric addresses; or nil, and why. */
static int look_up(lua_State *L) {
    static const char *const FAMILY_NAMES[] = {"unspec", "inet4", "inet6", NULL};
    static const int FAMILIES[] = {AF_UNSPEC, AF_INET, AF_INET6};
    const char *name = lua_tostring(L, 1);
    int family = FAMILIES[luaL_checkoption(L, 2, "unspec", FAMILY_NAMES)];
    lsched_nanos timeout = optional_timeout((struct call){L, "sched.socket"}, 3);
    if (lua_type(L, 1) != LUA_TSTRING || strlen(name) != lua_rawlen(L, 1))
        return luaL_error(L, "sched.socket: the host must be a name or an address, as a string");
    struct in6_addr address;
    if (inet_pton(AF_INET, name, &address) || inet_pton(AF_INET6, name, &address)) {
        lua_createtable(L, 1, 0);
        lua_pushvalue(L, 1);
        lua_rawseti(L, -2, 1);
        return 1;
    }
    struct lookup_op *op = async_op_new(L, &LOOKUP);
    op->name = name;
    op->family = family;
    op->base.timeout = timeout;
    return async_op_await(L, &op->base, api_scheduler(L));
}

static void push_function(lua_State *L, lua_CFunction function) {
    shareable_push(L, &state_of(L)->host->default_scheduler->base);
    shareable_bind(L, function, CALL_WAITS);
}

int luaopen_sched_socket(lua_State *L) {
    if (luaL_loadbufferx(L, (const char *)SOURCE, sizeof SOURCE, "=sched.socket", "t") != LUA_OK)
        return lua_error(L);
    luaL_requiref(L, "sched", luaopen_sched, false);
    push_function(L, api_await_socket);
    push_function(L, look_up);
    lua_call(L, 3, 1);
    return 1;
}

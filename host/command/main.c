/* The `sched` command. */
#include "command/check.h"
#include "command/load.h"
#include "command/next.h"
#include "command/signals.h"
#include "command/usage.h"
#include "status/client.h"
#include "status/status.h"

static int run(lua_State *L) {
    struct invocation *invocation = lua_touserdata(L, 1);
    struct host *host = load_host(L, invocation);
    if (invocation->next.expression) return next_print(L, invocation);
    if (invocation->check) return check_script(L, host, invocation);
    signals_start(L, host);
    lua_pushboolean(L, load_and_call(L, host, invocation) && script_finish(L, host));
    return 1;
}

int main(int argc, char **argv) {
    struct invocation invocation;
    enum exit_status status = usage_parse(argc, argv, &invocation);
    if (status != STATUS_GO_ON) return (int)status;
    if (invocation.order.verb) return client_run(&invocation);
    if (!status_start(&invocation)) return STATUS_FAILURE;

    lua_State *L = luaL_newstate();
    if (!L) {
        fputs("sched: not enough memory\n", stderr);
        return STATUS_FAILURE;
    }
    lua_pushcfunction(L, run);
    lua_pushlightuserdata(L, &invocation);
    bool ran = lua_pcall(L, 1, 1, 0) == LUA_OK;
    if (!ran) fprintf(stderr, "sched: %s\n", lua_tostring(L, -1));
    bool succeeded = ran && lua_toboolean(L, -1);
    succeeded &= signals_stop();
    lua_close(L);
    status_stop(&invocation);
    if (invocation.misused) return STATUS_USAGE;
    return succeeded ? STATUS_SUCCESS : STATUS_FAILURE;
}

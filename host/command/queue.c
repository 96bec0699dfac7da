#include "host/command/layout.h"
#include "host/command/load.h"
#include "host/command/subcommands.h"

static const unsigned char SOURCE[] = {
#include "lua/sched/queue_command.inc"
};

static int run(lua_State *L) {
    const struct invocation *invocation = lua_touserdata(L, 1);
    script_set_up(L, &(struct host_setup){.owned = true}, NULL);
    layout_load(L, SOURCE, sizeof SOURCE, "=sched queue");
    lua_newtable(L);
    for (int i = 2; i < invocation->argc; i++) {
        lua_pushstring(L, invocation->argv[i]);
        lua_rawseti(L, -2, i - 1);
    }
    lua_call(L, 1, 1);
    return 1;
}

enum exit_status queue_command(struct invocation *invocation) {
    return load_in_new_state(run, invocation, NULL);
}

#include "host/command/queue.h"

#include "host/command/layout.h"
#include "host/command/load.h"

static const unsigned char SOURCE[] = {
#include "lua/sched/queue_command.inc"
};

struct words {
    int count;
    char **items;
    int status;
};

static int run(lua_State *L) {
    struct words *words = lua_touserdata(L, 1);
    script_set_up(L, &(struct host_setup){.owned = true}, NULL);
    layout_load(L, SOURCE, sizeof SOURCE, "=sched queue");
    lua_newtable(L);
    for (int i = 1; i < words->count; i++) {
        lua_pushstring(L, words->items[i]);
        lua_rawseti(L, -2, i);
    }
    lua_call(L, 1, 1);
    words->status = (int)lua_tointeger(L, -1);
    return 1;
}

static void complain(void *words, const char *why) {
    (void)words;
    fprintf(stderr, "sched: %s\n", why);
}

int queue_command(int argc, char **argv) {
    struct words words = {argc, argv, STATUS_FAILURE};
    load_in_new_state(run, &words, complain);
    return words.status;
}

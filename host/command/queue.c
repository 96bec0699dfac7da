#include "host/command/layout.h"
#include "host/command/load.h"
#include "host/command/subcommands.h"
#include "host/json/convert.h"
#include "host/json/parse.h"

#include <stdlib.h>

static const unsigned char SOURCE[] = {
#include "lua/sched/queue_command.inc"
};

static int is_json(lua_State *L) {
    lua_pushboolean(L, parse_json(L, luaL_checkstring(L, 1)));
    return 1;
}

/* A string may hold any bytes; what is not UTF-8 is replaced. */
static int to_json(lua_State *L) {
    size_t length = lua_rawlen(L, 1);
    json_t *value = lua_type(L, 1) == LUA_TSTRING
                        ? convert_excerpt(lua_tostring(L, 1), length, length)
                        : convert_to_json(L, 1, CONVERT_STRICT);
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_SORT_KEYS);
    json_decref(value);
    if (!text) return luaL_error(L, "cannot write a value as JSON");
    lua_pushstring(L, text);
    free(text);
    return 1;
}

static int run(lua_State *L) {
    const struct invocation *invocation = lua_touserdata(L, 1);
    script_set_up(L, &(struct host_setup){.owned = true}, NULL);
    layout_load(L, SOURCE, sizeof SOURCE, "=sched queue");
    lua_newtable(L);
    for (int i = 2; i < invocation->argc; i++) {
        lua_pushstring(L, invocation->argv[i]);
        lua_rawseti(L, -2, i - 1);
    }
    lua_pushcfunction(L, to_json);
    lua_pushcfunction(L, is_json);
    lua_call(L, 3, 1);
    return 1;
}

enum exit_status queue_command(struct invocation *invocation) {
    return load_in_new_state(run, invocation, NULL);
}

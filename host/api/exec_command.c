/* sched.command. Its function crosses like any of ours, with a copy of the arguments. */
#include "host/api/exec_command.h"

#include "host/api/api.h"
#include "host/api/exec_request.h"

#include <string.h>

enum { SCHEDULER = 1, TRAIT, ARGV, OPTIONS, NAME }; /* the function's upvalues */

static int run_command(lua_State *L) {
    lua_settop(L, 0);
    lua_pushvalue(L, lua_upvalueindex(ARGV));
    lua_pushvalue(L, lua_upvalueindex(OPTIONS));
    return api_exec(L);
}

int exec_command_push_name(lua_State *L, int index) {
    return lua_tocfunction(L, index) == run_command && lua_getupvalue(L, index, NAME)
               ? lua_gettop(L)
               : 0;
}

/* Copies a table's fields, if there is one, into the table on top. */
static void copy_fields(lua_State *L, int table) {
    if (!lua_istable(L, table)) return;
    for (lua_pushnil(L); lua_next(L, table); lua_rawset(L, -4)) {
        lua_pushvalue(L, -2);
        lua_insert(L, -2);
    }
}

static void push_options(lua_State *L) {
    lua_newtable(L);
    set_boolean(L, "check", true);
    set_text(L, "output", "log");
    copy_fields(L, EXEC_OPTIONS);
    if (lua_getfield(L, -1, "env") == LUA_TTABLE) {
        lua_newtable(L);
        copy_fields(L, lua_gettop(L) - 1);
        lua_setfield(L, -3, "env");
    }
    lua_pop(L, 1);
}

/* With quotes where a shell would split a word, so that two commands do not share a name. */
static void push_name(lua_State *L, const char *const *argv) {
    luaL_Buffer name;
    luaL_buffinit(L, &name);
    for (; *argv; argv++) {
        const char *quote = !**argv || strpbrk(*argv, " \t\n'") ? "'" : "";
        luaL_addstring(&name, quote);
        luaL_addgsub(&name, *argv, "'", "'\\''");
        luaL_addstring(&name, quote);
        if (argv[1]) luaL_addchar(&name, ' ');
    }
    luaL_pushresult(&name);
}

int api_command(lua_State *L) {
    struct exec_request request = exec_request_check((struct call){L, "sched.command"});
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    lua_pushvalue(L, lua_upvalueindex(SCHEDULER));
    lua_pushinteger(L, CALL_RUN_COMMAND);
    lua_newtable(L);
    copy_fields(L, EXEC_ARGV);
    push_options(L);
    push_name(L, request.process.argv);
    lua_pushcclosure(L, run_command, NAME);
    return 1;
}

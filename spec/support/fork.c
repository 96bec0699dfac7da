/* require "fork" returns fork(fn), which calls `fn` in a child and returns a function that waits
 * for the child's exit status. */
#include <lauxlib.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static int await_child(lua_State *L) {
    int status = -1;
    waitpid((pid_t)lua_tointeger(L, lua_upvalueindex(1)), &status, 0);
    lua_pushinteger(L, WIFEXITED(status) ? WEXITSTATUS(status) : -1);
    return 1;
}

static int fork_and_call(lua_State *L) {
    pid_t child = fork();
    if (child < 0) return luaL_error(L, "cannot fork");
    if (child == 0) {
        bool failed = lua_pcall(L, 0, 0, 0) != LUA_OK;
        if (failed) fprintf(stderr, "%s\n", lua_tostring(L, -1));
        _exit(failed);
    }
    lua_pushinteger(L, child);
    lua_pushcclosure(L, await_child, 1);
    return 1;
}

int luaopen_fork(lua_State *L) {
    lua_pushcfunction(L, fork_and_call);
    return 1;
}

/* require "fork" returns fork(fn [, seconds, log]), which calls `fn` in a child and returns a
 * function that waits for the child's exit status. The child is killed after `seconds`, and its
 * standard error goes to the file `log`. */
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
    unsigned seconds = (unsigned)luaL_optinteger(L, 2, 0);
    const char *log = luaL_optstring(L, 3, NULL);
    pid_t child = fork();
    if (child < 0) return luaL_error(L, "cannot fork");
    if (child == 0) {
        alarm(seconds);
        if (log && (!freopen(log, "w", stderr) || setvbuf(stderr, NULL, _IONBF, 0))) _exit(1);
        lua_pushvalue(L, 1);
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

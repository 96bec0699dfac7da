#include "host/vm/stdlib_process.h"

#include "host/vm/interrupt.h"
#include "host/vm/stdlib_output.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static const char SHELL[] = "/bin/sh";
static const char FILES = 0; /* the set of this state's files, weak */

/* With no signal blocked, whatever mask this thread has inherited. Returns 0 or an errno. */
static int spawn_shell(const char *command, const posix_spawn_file_actions_t *actions,
                       pid_t *child) {
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    char *const arguments[] = {"sh", "-c", "--", (char *)command, NULL};
    int error = posix_spawn(child, SHELL, actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    return error;
}

static int reap(lua_State *L, pid_t child) {
    int status;
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR) return luaL_fileresult(L, false, NULL);
    errno = 0;
    return luaL_execresult(L, status);
}

int stdlib_execute(lua_State *L) {
    const char *command = luaL_optstring(L, 1, NULL);
    if (!command) {
        lua_pushboolean(L, access(SHELL, X_OK) == 0);
        return 1;
    }
    struct vm *vm = vm_find(L);
    pid_t child;
    if ((errno = spawn_shell(command, NULL, &child))) return luaL_fileresult(L, false, NULL);
    /* The child is reaped only once an interrupt can no longer aim at its number. */
    if (vm) interrupt_track_child(vm, child);
    siginfo_t info;
    while (waitid(P_PID, (id_t)child, &info, WEXITED | WNOWAIT) < 0 && errno == EINTR) continue;
    if (vm) interrupt_track_child(vm, 0);
    return reap(L, child);
}

/* ---- io.popen ---- */

struct shell_pipe {
    luaL_Stream stream;
    pid_t child;
};

static int note_file(lua_State *L, int results) {
    if (results == 0 || !luaL_testudata(L, -results, LUA_FILEHANDLE)) return results;
    lua_pushboolean(L, true);
    set_weak_field(L, &FILES, -results - 1);
    return results;
}

int stdlib_note_file(lua_State *L) {
    return note_file(L, lua_tocfunction(L, lua_upvalueindex(1))(L));
}

static void flush_own_files(lua_State *L) {
    struct vm *vm = vm_find(L);
    if (vm) stdlib_flush_streams(vm);
    fflush(stdout);
    push_registry_table(L, &FILES, "k");
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        const luaL_Stream *stream = lua_touserdata(L, -2);
        if (stream->closef && __fpending(stream->f)) fflush(stream->f);
    }
    lua_pop(L, 1);
}

static int close_pipe(lua_State *L) {
    const struct shell_pipe *pipe = lua_touserdata(L, 1);
    fclose(pipe->stream.f);
    return reap(L, pipe->child);
}

/* popen would pass on this thread's signal mask. Returns 0 or an errno. */
static int open_pipe(struct shell_pipe *pipe, const char *command, bool writing) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return errno;
    int ours = ends[writing], theirs = ends[!writing];
    FILE *file = pipe->stream.f = fdopen(ours, writing ? "w" : "r");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int stream = writing ? STDIN_FILENO : STDOUT_FILENO;
    int error = file ? posix_spawn_file_actions_adddup2(&actions, theirs, stream) : ENOMEM;
    if (!error) error = spawn_shell(command, &actions, &pipe->child);
    posix_spawn_file_actions_destroy(&actions);
    close(theirs);
    if (error && file) fclose(file);
    if (!file) close(ours);
    return error;
}

int stdlib_popen(lua_State *L) {
    const char *command = luaL_checkstring(L, 1);
    bool writing = luaL_checkoption(L, 2, "r", (const char *const[]){"r", "w", NULL});
    struct shell_pipe *pipe = lua_newuserdatauv(L, sizeof *pipe, 0);
    pipe->stream.closef = NULL;
    luaL_setmetatable(L, LUA_FILEHANDLE);
    flush_own_files(L);
    if ((errno = open_pipe(pipe, command, writing))) return luaL_fileresult(L, false, command);
    pipe->stream.closef = close_pipe;
    return note_file(L, 1);
}

/* ---- os.exit ---- */

int stdlib_refuse_exit(lua_State *L) {
    return luaL_error(L, "os.exit is not allowed in this application");
}

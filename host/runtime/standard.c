#include "runtime/standard.h"

#include "copy/library.h"
#include "runtime/host.h"
#include "runtime/interrupt.h"

#include <errno.h>
#include <lualib.h>
#include <spawn.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LONGEST_WHOLE_LINE = 64 * 1024 };

/* Pushes a library's table and one of its fields; or nothing, if either is missing. */
static bool push_standard(lua_State *L, const char *module, const char *key) {
    int top = lua_gettop(L);
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    if (lua_istable(L, -1) && lua_getfield(L, -1, module) == LUA_TTABLE &&
        lua_getfield(L, -1, key)) {
        lua_remove(L, top + 1);
        return true;
    }
    lua_settop(L, top);
    return false;
}

/* ---- Output ---- */

static ssize_t pass_on(void *target, const char *bytes, size_t size) {
    size_t written = fwrite(bytes, 1, size, target);
    return fflush(target) == 0 ? (ssize_t)written : 0;
}

static void replace_stream(lua_State *L, const char *key, FILE *target,
                           struct line_stream *stream) {
    stream->buffer = malloc(LONGEST_WHOLE_LINE);
    stream->file = fopencookie(target, "w", (cookie_io_functions_t){.write = pass_on});
    if (!stream->file || !stream->buffer) raise_no_memory(L);
    setvbuf(stream->file, stream->buffer, _IOLBF, LONGEST_WHOLE_LINE);
    if (!push_standard(L, LUA_IOLIBNAME, key)) return;
    ((luaL_Stream *)lua_touserdata(L, -1))->f = stream->file;
    library_adopt(L, -2, lua_pushfstring(L, "io:%s", key));
    lua_pop(L, 3);
}

void standard_flush_streams(struct state *state) {
    if (!state->scheduler) return;
    if (__fpending(state->out.file)) fflush(state->out.file);
    if (__fpending(state->err.file)) fflush(state->err.file);
}

static void close_stream(struct line_stream *stream) {
    if (stream->file) fclose(stream->file);
    free(stream->buffer);
    *stream = (struct line_stream){0};
}

void standard_close_streams(struct state *state) {
    close_stream(&state->out);
    close_stream(&state->err);
}

static int safe_print(lua_State *L) {
    int count = lua_gettop(L);
    luaL_Buffer line;
    luaL_buffinit(L, &line);
    for (int i = 1; i <= count; i++) {
        if (i > 1) luaL_addchar(&line, '\t');
        luaL_tolstring(L, i, NULL);
        luaL_addvalue(&line);
    }
    luaL_addchar(&line, '\n');
    const struct state *state = state_find(L);
    flockfile(stdout);
    if (state && state->out.file) fflush(state->out.file);
    pass_on(stdout, luaL_buffaddr(&line), luaL_bufflen(&line));
    funlockfile(stdout);
    return 0;
}

/* ---- Processes ---- */

static int spawn_shell(const char *command, pid_t *child) {
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    char *const arguments[] = {"sh", "-c", "--", (char *)command, NULL};
    int error = posix_spawn(child, "/bin/sh", NULL, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    return error;
}

static int safe_execute(lua_State *L) {
    const char *command = luaL_optstring(L, 1, NULL);
    if (!command) {
        lua_pushboolean(L, access("/bin/sh", X_OK) == 0);
        return 1;
    }
    struct state *state = state_find(L);
    pid_t child;
    if ((errno = spawn_shell(command, &child))) return luaL_fileresult(L, false, NULL);

    /* The child is reaped only once an interrupt can no longer aim at its number. */
    if (state) interrupt_track_child(state, child);
    siginfo_t info;
    while (waitid(P_PID, (id_t)child, &info, WEXITED | WNOWAIT) < 0 && errno == EINTR) continue;
    if (state) interrupt_track_child(state, 0);
    int status;
    if (waitpid(child, &status, 0) < 0) return luaL_fileresult(L, false, NULL);
    errno = 0;
    return luaL_execresult(L, status);
}

/* The standard io.popen flushes every file in the process, and so waits for any thread that is
 * blocked reading one. Ours flushes this state's files, which it must therefore know. */
static const char FILES = 0;

static int note_file(lua_State *L, int results) {
    if (results == 0 || !luaL_testudata(L, -results, LUA_FILEHANDLE)) return results;
    push_registry_table(L, &FILES, "k");
    lua_pushvalue(L, -results - 1);
    lua_pushboolean(L, true);
    lua_rawset(L, -3);
    lua_pop(L, 1);
    return results;
}

/* Upvalue 1 is the standard function. */
static int open_and_note(lua_State *L) {
    return note_file(L, lua_tocfunction(L, lua_upvalueindex(1))(L));
}

static void flush_own_files(lua_State *L) {
    struct state *state = state_find(L);
    if (state) standard_flush_streams(state);
    fflush(stdout);
    push_registry_table(L, &FILES, "k");
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        const luaL_Stream *stream = lua_touserdata(L, -2);
        if (stream->closef && __fpending(stream->f)) fflush(stream->f);
    }
    lua_pop(L, 1);
}

static int close_pipe(lua_State *L) {
    errno = 0;
    return luaL_execresult(L, pclose(((luaL_Stream *)lua_touserdata(L, 1))->f));
}

static int safe_popen(lua_State *L) {
    const char *command = luaL_checkstring(L, 1);
    int mode = luaL_checkoption(L, 2, "r", (const char *const[]){"r", "w", NULL});
    luaL_Stream *stream = lua_newuserdatauv(L, sizeof *stream, 0);
    stream->closef = NULL;
    luaL_setmetatable(L, LUA_FILEHANDLE);
    flush_own_files(L);
    stream->f = popen(command, mode ? "we" : "re"); // NOLINT(cert-env33-c): that is its purpose
    if (!stream->f) return luaL_fileresult(L, false, command);
    stream->closef = close_pipe;
    return note_file(L, 1);
}

/* In a worker the second argument would close the state under the job, so it is ignored. */
static int safe_exit(lua_State *L) {
    int status = lua_isboolean(L, 1) ? !lua_toboolean(L, 1) : (int)luaL_optinteger(L, 1, 0);
    struct state *state = state_of(L);
    if (state->host->setup.embedded)
        return luaL_error(L, "os.exit is not allowed in this application");
    if (state->host->standing == STANDING_ON_TRIAL)
        return luaL_error(L, "os.exit(%d) was called while the script was being reloaded", status);
    standard_flush_streams(state);
    if (!state->scheduler && lua_toboolean(L, 2)) lua_close(L);
    exit(status);
}

/* ---- Coroutines. Upvalue 1 is the standard coroutine.resume. ---- */

static int safe_resume(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTHREAD);
    struct state *state = state_find(L);
    if (state) interrupt_track_thread(state, lua_tothread(L, 1));
    int results = lua_tocfunction(L, lua_upvalueindex(1))(L);
    if (state) interrupt_track_thread(state, L);
    return results;
}

/* Upvalue 2 is the coroutine. */
static int call_wrapped(lua_State *L) {
    lua_State *thread = lua_tothread(L, lua_upvalueindex(2));
    lua_pushvalue(L, lua_upvalueindex(2));
    lua_insert(L, 1);
    int results = safe_resume(L);
    if (lua_toboolean(L, -results)) return results - 1;

    if (lua_status(thread) > LUA_YIELD) {
        lua_resetthread(thread);
        lua_xmove(thread, L, 1);
    }
    if (lua_type(L, -1) == LUA_TSTRING) {
        luaL_where(L, 1);
        lua_insert(L, -2);
        lua_concat(L, 2);
    }
    return lua_error(L);
}

static int safe_wrap(lua_State *L) {
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_State *thread = lua_newthread(L);
    lua_pushvalue(L, 1);
    lua_xmove(L, thread, 1);
    lua_pushcclosure(L, call_wrapped, 2);
    return 1;
}

/* ---- Replacing ---- */

static void replace(lua_State *L, const char *module, const char *key, lua_CFunction function,
                    int upvalue) {
    if (!push_standard(L, module, key)) return;
    if (upvalue) lua_pushvalue(L, upvalue);
    lua_pushcclosure(L, function, upvalue != 0);
    library_adopt(L, -2, lua_pushfstring(L, "%s:%s", module, key));
    lua_pop(L, 1);
    lua_setfield(L, -3, key);
    lua_pop(L, 2);
}

/* In someone else's state, `print` may be the application's or the script's own. */
static bool has_standard_print(lua_State *L) {
    if (!push_standard(L, LUA_GNAME, "print")) return false;
    bool standard = lua_iscfunction(L, -1) && library_holds(L, -1);
    lua_pop(L, 2);
    return standard;
}

static void register_functions(lua_State *L, const luaL_Reg *functions, bool everywhere) {
    for (; functions && functions->name; functions++) {
        lua_pushcfunction(L, functions->func);
        if (everywhere) {
            library_adopt(L, -2, lua_pushfstring(L, LUA_GNAME ":%s", functions->name));
            lua_pop(L, 1);
        }
        lua_setglobal(L, functions->name);
    }
}

static void replace_popen(lua_State *L) {
    for (const char *const *key = (const char *const[]){"open", "output", "tmpfile", NULL}; *key;
         key++) {
        if (!push_standard(L, LUA_IOLIBNAME, *key)) continue;
        replace(L, LUA_IOLIBNAME, *key, open_and_note, lua_gettop(L));
        lua_pop(L, 2);
    }
    replace(L, LUA_IOLIBNAME, "popen", safe_popen, 0);
}

void standard_make_safe(lua_State *L, struct state *state) {
    if (state->owned || has_standard_print(L)) replace(L, LUA_GNAME, "print", safe_print, 0);
    if (state->owned) replace(L, LUA_OSLIBNAME, "execute", safe_execute, 0);
    if (state->owned) replace_popen(L);
    if (state->owned && push_standard(L, LUA_COLIBNAME, "resume")) {
        replace(L, LUA_COLIBNAME, "resume", safe_resume, lua_gettop(L));
        replace(L, LUA_COLIBNAME, "wrap", safe_wrap, lua_gettop(L));
        lua_pop(L, 2);
    }
    const struct host_setup *setup = &state->host->setup;
    if (state->scheduler || state->owned) replace(L, LUA_OSLIBNAME, "exit", safe_exit, 0);
    if (state->scheduler) {
        replace_stream(L, "stdout", stdout, &state->out);
        replace_stream(L, "stderr", stderr, &state->err);
    }
    register_functions(L, setup->config.functions, true);
    if (!state->scheduler) register_functions(L, setup->config.home_functions, false);
}

void standard_open(lua_State *L, unsigned omitted) {
    static const struct {
        luaL_Reg library;
        unsigned bit;
    } LIBRARIES[] = {
        {{LUA_GNAME, luaopen_base}, 0},
        {{LUA_LOADLIBNAME, luaopen_package}, LSCHED_LUA_PACKAGE},
        {{LUA_COLIBNAME, luaopen_coroutine}, LSCHED_LUA_COROUTINE},
        {{LUA_TABLIBNAME, luaopen_table}, LSCHED_LUA_TABLE},
        {{LUA_IOLIBNAME, luaopen_io}, LSCHED_LUA_IO},
        {{LUA_OSLIBNAME, luaopen_os}, LSCHED_LUA_OS},
        {{LUA_STRLIBNAME, luaopen_string}, LSCHED_LUA_STRING},
        {{LUA_MATHLIBNAME, luaopen_math}, LSCHED_LUA_MATH},
        {{LUA_UTF8LIBNAME, luaopen_utf8}, LSCHED_LUA_UTF8},
        {{LUA_DBLIBNAME, luaopen_debug}, LSCHED_LUA_DEBUG},
    };
    for (size_t i = 0; i < sizeof LIBRARIES / sizeof *LIBRARIES; i++) {
        if (omitted & LIBRARIES[i].bit) continue;
        luaL_requiref(L, LIBRARIES[i].library.name, LIBRARIES[i].library.func, true);
        lua_pop(L, 1);
    }
    if (omitted & LSCHED_LUA_IO) {
        lua_pushnil(L);
        lua_setglobal(L, "dofile");
        lua_pushnil(L);
        lua_setglobal(L, "loadfile");
    }
}

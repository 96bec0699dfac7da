/* lsched with Lua 5.4: job scripts inside a C application. There are two ways in.
 *
 * 1. lsched_script_start runs a script, and all its jobs, in the background.
 * 2. lsched_lua_attach adds `sched` to a Lua state that the application owns.
 *
 * Any number of either can live in one process. The library never exits, aborts or writes to
 * stdout, though a script may print; in the states that it makes, os.exit raises an error. */
#ifndef LSCHED_LUA_H
#define LSCHED_LUA_H

#include "lsched.h"

#ifdef __cplusplus
extern "C" {
#endif

#include <lauxlib.h>
#include <lua.h>

#pragma GCC visibility push(default)

/* The base library is always there. It has dofile and loadfile only with LSCHED_LUA_IO. */
enum lsched_lua_library {
    LSCHED_LUA_COROUTINE = 1 << 0,
    LSCHED_LUA_DEBUG = 1 << 1,
    LSCHED_LUA_IO = 1 << 2,
    LSCHED_LUA_MATH = 1 << 3,
    LSCHED_LUA_OS = 1 << 4,
    LSCHED_LUA_PACKAGE = 1 << 5,
    LSCHED_LUA_STRING = 1 << 6,
    LSCHED_LUA_TABLE = 1 << 7,
    LSCHED_LUA_UTF8 = 1 << 8,
};

enum lsched_log_level { LSCHED_LOG_DEBUG, LSCHED_LOG_INFO, LSCHED_LOG_WARNING, LSCHED_LOG_ERROR };

/* Called on any thread, and on several at once. `task` is a task's name, or NULL. `message` may
 * have several lines. Both are users' text, unescaped, and valid only during the call. */
typedef void lsched_log_fn(void *context, enum lsched_log_level level, const char *task,
                           const char *message);

/* Zeroed, it is the defaults. It is copied; what it points to must outlive the scheduler. */
struct lsched_lua_config {
    int workers;                /* 0 for the default; a script can change it */
    unsigned omitted_libraries; /* left out of the states that the library makes */

    /* Lists that end with a NULL name, set as globals. `functions` go into every state, so they
     * must be thread-safe. `home_functions` go only into the script's own state: a job that uses
     * one runs there, on one thread. */
    const luaL_Reg *functions, *home_functions;

    void *context;      /* for `log`, and from lsched_lua_context */
    lsched_log_fn *log; /* NULL for stderr */

    /* A signal, such as SIGURG, that the library may take for itself from its first interrupt on.
     * With 0 it takes none, and a timeout or an interrupt stops a job only where it waits. */
    int interrupt_signal;

    uint64_t reserved[8]; /* zero; later versions take new fields from here */
};

/* The configuration's `context`. For a registered function, in any state and on its thread. */
void *lsched_lua_context(lua_State *L);

/* ---- A script in the background ---- */

typedef struct lsched_script lsched_script;

/* Compiles the script at `path`, then runs it and its tasks on a thread of its own. `config` may be
 * NULL. Any thread. The caller owns the result, and must pass it to lsched_script_stop. If the
 * script cannot be read or compiled, logs why and returns NULL. */
lsched_script *lsched_script_start(const char *path, const struct lsched_lua_config *config);

/* The same, for source text, which the caller keeps. `name` is shown in messages. */
lsched_script *lsched_script_start_text(const char *text, const char *name,
                                        const struct lsched_lua_config *config);

/* True once the script has ended and no task is left; false if `timeout` passes first. Any thread
 * but the script's and its workers', until lsched_script_stop is called. */
bool lsched_script_wait(lsched_script *script, lsched_nanos timeout);

enum lsched_script_result {
    LSCHED_SCRIPT_OK,
    LSCHED_SCRIPT_FAILED, /* it raised, a failure went uncollected, or a run had to be interrupted
                           */
    LSCHED_SCRIPT_STUCK,  /* a run would not stop, and may still use the configuration's pointers */
};

/* Starts nothing new, lets runs finish for `grace`, interrupts the rest, and frees the script.
 * Called once, from any thread but the script's and its workers'. */
enum lsched_script_result lsched_script_stop(lsched_script *script, lsched_nanos grace);

/* ---- The application's own state. Call these from the thread that is using `L`. ---- */

/* Sets the global and the module `sched`. The scheduler then belongs to the state: lua_close
 * cancels its tasks, interrupts its runs and joins its threads. `config` may be NULL.
 * Returns LSCHED_INVALID if the state has a scheduler already or the configuration is out of range.
 * After any other failure, close the state. */
enum lsched_status lsched_lua_attach(lua_State *L, const struct lsched_lua_config *config);

/* Runs the home jobs that are due, and sends due readers to the workers. Starts no job after
 * `budget` has passed; the rest are first in the next call. Never raises: a job's error is logged.
 * LSCHED_INVALID if `L` is not attached, or is inside one of its jobs. */
enum lsched_status lsched_lua_poll(lua_State *L, lsched_nanos budget);

/* A descriptor that is readable when lsched_lua_poll has work, and until that is called. Watch it
 * with libev, libuv or poll; do not read or close it. It closes with the state. -1 on failure. */
int lsched_lua_fd(lua_State *L);

/* What `require "sched"` calls, for package.preload. It takes SIGURG for interrupts. */
int luaopen_sched(lua_State *L);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif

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

#include <string.h>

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

/* Parts of `sched` that reach outside the process. Calling one that is left out raises. */
enum lsched_lua_feature {
    LSCHED_LUA_EXEC = 1 << 0, /* and sched.command. Leaving out both OS and IO leaves it out too */
    LSCHED_LUA_HTTP = 1 << 1,
    LSCHED_LUA_QUEUE = 1 << 2,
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
     * With 0 it takes none. A run that has a timeout then has a debug hook, which slows its Lua
     * code, and any other run can be interrupted only where it waits. */
    int interrupt_signal;

    /* Limits that a script cannot lift. 0 for none. */
    lsched_nanos default_timeout; /* for a task that gives no `timeout` */
    lsched_nanos max_timeout;     /* takes the place of a longer one, or of none */
    uint64_t memory_limit; /* bytes in each state, while a job, hook or background script runs */
    uint64_t omitted_features;

    /* For the states that the library makes. Several threads call it at once. NULL for our own. */
    lua_Alloc allocator;
    void *allocator_context;

    uint64_t reserved[4 - sizeof(void *) / 4]; /* zero; later versions take new fields from here */
};

/* The configuration's `context`. For a registered function, in any state and on its thread. */
void *lsched_lua_context(lua_State *L);

/* ---- A script in the background ----
 *
 * Call these from any thread but the script's own and its workers', and not from `log`. Any may
 * overlap any other, apart from lsched_script_stop. */

typedef struct lsched_script lsched_script;

/* Compiles the script at `path`, then runs it and its tasks on a thread of its own. `config` may be
 * NULL. The caller owns the result, and must pass it to lsched_script_stop. If the
 * script cannot be read or compiled, logs why and returns NULL. */
lsched_script *lsched_script_start(const char *path, const struct lsched_lua_config *config);

/* The same, for source text, which the caller keeps. `name` is shown in messages. */
lsched_script *lsched_script_start_text(const char *text, const char *name,
                                        const struct lsched_lua_config *config);

/* True once the script has ended and no task is left; false if `timeout` passes first. */
bool lsched_script_wait(lsched_script *script, lsched_nanos timeout);

/* Loads the script's file again beside the running version, and replaces that as `sched reload`
 * does: tasks keep their times and counts, and sched.shared its contents. Runs in progress finish
 * with the old code, and later calls go to the new. False, with the reason logged and the old
 * version still running, if the new one cannot be compiled, raises, or has neither ended nor waited
 * after `timeout`. Each version has its own thread, so `home_functions` may then be called on two.
 */
bool lsched_script_reload(lsched_script *script, lsched_nanos timeout);

/* The same, with this source text for the new version. */
bool lsched_script_reload_text(lsched_script *script, const char *text, lsched_nanos timeout);

/* The pool of the script's default scheduler, valid until the next reload or lsched_script_stop.
 * It is for lsched_stats and other calls that only look: do not schedule on it or configure it. */
lsched *lsched_script_pool(lsched_script *script);

/* What the command serves at /metrics, in Prometheus's text format. A reload resets no counter.
 * The caller frees it. NULL if out of memory. */
char *lsched_script_metrics(lsched_script *script);

enum lsched_script_result {
    LSCHED_SCRIPT_OK,
    LSCHED_SCRIPT_FAILED, /* it raised, a failure went uncollected, or a run had to be interrupted
                           */
    LSCHED_SCRIPT_STUCK,  /* a run would not stop, and may still use the configuration's pointers */
};

/* Starts nothing new, lets runs finish for `grace`, interrupts the rest, and frees the script.
 * No other call on it may follow or overlap this. */
enum lsched_script_result lsched_script_stop(lsched_script *script, lsched_nanos grace);

/* ---- Calling a background script's functions ---- */

enum lsched_value_type {
    LSCHED_VALUE_NIL,
    LSCHED_VALUE_BOOLEAN,
    LSCHED_VALUE_INTEGER,
    LSCHED_VALUE_FLOAT,
    LSCHED_VALUE_STRING, /* `length` bytes. In a reply, a NUL follows them */
    LSCHED_VALUE_LIST,   /* `length` items: a table that is empty or has the keys 1 to `length` */
    LSCHED_VALUE_MAP,    /* `length` pairs of items, each a key and then its value */
};

struct lsched_value {
    enum lsched_value_type type;
    size_t length;
    union {
        bool boolean;
        lua_Integer integer;
        lua_Number number;
        const char *string;
        const struct lsched_value *items;
    };
};

/* A value that points to `text`. */
static inline struct lsched_value lsched_string(const char *text) {
    struct lsched_value value = {LSCHED_VALUE_STRING, strlen(text), {false}};
    value.string = text;
    return value;
}

enum lsched_call_status {
    LSCHED_CALL_OK,
    LSCHED_CALL_NOT_FOUND, /* the script has returned no such function */
    LSCHED_CALL_FAILED,    /* it raised, a value could not be passed, or memory ran out */
    LSCHED_CALL_TIMED_OUT,
};

struct lsched_reply {
    const struct lsched_value *values; /* what the function returned */
    size_t count;
    const char *error; /* NULL unless the call failed in some way */
    void *memory;      /* the library's */
};

/* A script offers functions by returning a table of them. This runs the one called `name` as a job
 * of that name, with `count` arguments, and waits for it. `timeout` is the longest wait, and also
 * the job's timeout; with LSCHED_NEVER the job has the configuration's default. `reply` may be
 * NULL. Otherwise it is filled whatever the status, and must be passed to lsched_script_free_reply.
 */
enum lsched_call_status lsched_script_call(lsched_script *script, const char *name,
                                           const struct lsched_value *arguments, size_t count,
                                           lsched_nanos timeout, struct lsched_reply *reply);

/* A reply does not depend on its script, and may outlive it. */
void lsched_script_free_reply(struct lsched_reply *reply);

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

/* As lsched_script_pool: any thread may look at the result, until lua_close. NULL if `L` has no
 * scheduler. */
lsched *lsched_lua_pool(lua_State *L);

/* As lsched_script_metrics. NULL, too, if `L` was not given to lsched_lua_attach. */
char *lsched_lua_metrics(lua_State *L);

/* What `require "sched"` calls, for package.preload. It takes SIGURG for interrupts, and wraps
 * the SIGINT handler: if that sets a Lua hook, a job that is running at home is interrupted. */
int luaopen_sched(lua_State *L);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif

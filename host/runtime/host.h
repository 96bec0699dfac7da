/* Everything that one `require "sched"` brings to life: the script's own state, its schedulers
 * and their workers. It lives until the script's state closes.
 *
 * `lock` guards the few fields that say so. No Lua call is made under it. */
#ifndef HOST_HOST_H
#define HOST_HOST_H

#include "runtime/state.h"

struct host {
    pthread_mutex_t lock;
    struct state root;
    struct waiter *waiter;     /* where the root sleeps */
    lsched *service;           /* timers that must fire while every worker is busy */
    lua_CFunction open_module; /* makes the `sched` table in a worker's state */
    void *stores;              /* under `lock`; see store.c */
    void (*close_stores)(struct host *host);

    /* Changed only by the root's thread, under `lock`. */
    struct scheduler *schedulers, *default_scheduler;

    uint64_t uncollected; /* failures in schedulers that have been destroyed */

    /* If set, no job starts: the script's first wait calls this and then ends the script. `live`
     * is false for sched.run. */
    void (*rehearsal)(lua_State *L, struct state *root, bool live);
    bool rehearsed;

    _Atomic bool closing;
};

/* The host of the script's state, made on first use. */
struct host *host_open(lua_State *L);

/* Any thread: every scheduler refuses new tasks and starts no more runs. */
void host_stop(struct host *host, bool interrupt_runs);

/* Any thread: logs each run that is still in progress on a worker. */
void host_report_stuck(struct host *host);

#endif

/* Everything that one `require "sched"` brings to life: the script's own state, its schedulers
 * and their workers. It lives until the script's state closes.
 *
 * `lock` guards the few fields that say so. No Lua call is made under it. */
#ifndef HOST_JOB_HOST_H
#define HOST_JOB_HOST_H

#include "host/job/state.h"
#include "host/lsched_lua.h"

/* Where a script stands while it is reloaded. */
enum reload_state {
    RELOAD_STATE_CURRENT,
    RELOAD_STATE_ON_TRIAL, /* it is loading beside the current one, and may yet be thrown away */
    RELOAD_STATE_RETIRED,  /* it has been replaced, and only finishes what it has begun */
};

/* The first member of the struct that a feature keeps for one host. It is made on first use. */
struct extension {
    const struct extension_type *type;
    struct host *host;
    struct extension *next;
    pthread_mutex_t lock; /* for the feature's own use */
};

struct extension_type {
    size_t size;
    void (*stop)(struct extension *extension);  /* optional; called once no job can run */
    void (*close)(struct extension *extension); /* optional; called once the schedulers are gone */
};

struct request;

/* Takes the place of running the script's jobs, and of using its queues. */
struct dry_run {
    /* At the script's first wait, which then ends the script. `live` is false for sched.run. */
    void (*wait)(lua_State *L, struct state *root, bool live);
    void (*request)(lua_State *L, const char *queue, const struct request *request);
};

/* See stuck_waits.h. */
struct deadlock_search {
    _Atomic bool is_possible; /* something has waited for a channel or a descriptor */
    _Atomic bool is_quiet;    /* nothing has run since the last search */
    bool was_reported;
    lsched_nanos next;
};

struct scheduler;

struct host {
    struct host_setup setup;
    const struct dispatcher *dispatcher;
    _Atomic(struct poll_fd *) poll_fd;
    pthread_mutex_t lock;
    struct state *root;
    lsched *timers; /* a pool of its own, so that they fire while every worker is busy */
    struct io *io;
    _Atomic(struct readiness *) readiness; /* NULL until something waits for a descriptor */
    struct deadlock_search deadlock;
    struct group_lock *groups; /* `own_groups`, unless the script's loads share one */
    struct group_lock own_groups;
    struct process_table *processes; /* the programs that sched.exec runs */
    lua_CFunction open_module;       /* makes the `sched` table in a worker's state */
    _Atomic(struct extension *) extensions;
    _Atomic size_t
        least_result_bytes; /* since the states were last asked to collect; see gc_pressure.h */

    /* Changed only by the root's thread, under `lock`. */
    struct scheduler *schedulers, *default_scheduler;

    uint64_t uncollected; /* failures in schedulers that have been destroyed */

    const struct dry_run *dry_run; /* NULL unless it is for `sched check` */
    bool dry_run_done;

    _Atomic(struct reload_hooks *) reload_hooks; /* NULL unless the script may be reloaded */
    _Atomic enum reload_state reload_state;

    _Atomic bool is_stopping; /* by a signal, a reload or the application */
    _Atomic bool closing;
};

/* Any thread: the host's extension of that type, which starts zeroed. NULL if out of memory. */
void *host_extension(struct host *host, const struct extension_type *type);

#endif

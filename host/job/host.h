/* Everything that one `require "sched"` brings to life: the script's own state, its schedulers
 * and their workers. It lives until the script's state closes.
 *
 * `lock` guards the few fields that say so. No Lua call is made under it. */
#ifndef HOST_JOB_HOST_H
#define HOST_JOB_HOST_H

#include "host/job/state.h"
#include "host/lsched_lua.h"

struct log_record;

/* Where a script stands while the command reloads it. */
enum reload_state {
    RELOAD_STATE_CURRENT,
    RELOAD_STATE_ON_TRIAL, /* it is loading beside the current one, and may yet be thrown away */
    RELOAD_STATE_RETIRED,  /* it has been replaced, and only finishes what it has begun */
};

/* Those of sched.shared; see store.c. */
struct stores {
    pthread_mutex_t lock;
    void *by_name;
    size_t count, sweep_at;
    /* Set with the first store. Removes what is tied to that host or, given NULL, everything. */
    void (*close)(struct stores *stores, const struct host *host);
};

/* As its `close`, under its lock. */
void stores_close(struct stores *stores, const struct host *host);

/* What a feature keeps for one host begins with this. It is made on first use. */
struct extension {
    const struct extension_type *type;
    struct host *host;
    struct extension *next;
    pthread_mutex_t lock; /* for the feature's own use */
};

struct extension_type {
    size_t size;
    /* Both are optional. Once no job can run, every extension is stopped; and once the schedulers
     * are gone, closed. */
    void (*stop)(struct extension *extension);
    void (*close)(struct extension *extension);
};

struct request;

/* Takes the place of running the script's jobs, and of using its queues. */
struct dry_run {
    /* At the script's first wait, which then ends the script. `live` is false for sched.run. */
    void (*wait)(lua_State *L, struct state *root, bool live);
    void (*request)(lua_State *L, const char *queue, const struct request *request);
};

struct host_setup {
    void (*take_record)(const struct log_record *record); /* optional: in place of `config.log` */
    bool logs_successes;
    struct stores *stores; /* optional: they outlive the host */
    struct lsched_lua_config config;
    bool owned;    /* the host made the script's state, and may replace its unsafe functions */
    bool embedded; /* the process is not the script's to end */
    _Atomic bool *stuck;       /* optional: set if closing has to leave a worker behind */
    struct observer *observer; /* optional; it must outlive the host */
};

struct host {
    struct host_setup setup;
    _Atomic(struct poll_fd *) poll_fd;
    pthread_mutex_t lock;
    struct state root;
    struct waiter *waiter;         /* where the root sleeps */
    lsched *service;               /* timers that must fire while every worker is busy */
    struct supervisor *supervisor; /* of the programs that sched.exec runs */
    lua_CFunction open_module;     /* makes the `sched` table in a worker's state */
    struct stores own_stores;      /* unless its setup came with others */
    _Atomic(struct extension *) extensions;
    _Atomic size_t least_result_bytes; /* since the states were last told; see gc_pressure.h */

    /* Changed only by the root's thread, under `lock`. */
    struct scheduler *schedulers, *default_scheduler;

    uint64_t uncollected; /* failures in schedulers that have been destroyed */

    const struct dry_run *dry_run; /* NULL unless it is for `sched check` */
    bool dry_run_done;

    _Atomic(struct reload_hooks *) reload_hooks; /* NULL unless the command may reload */
    _Atomic enum reload_state reload_state;

    _Atomic bool closing;
};

bool host_config_is_valid(const struct lsched_lua_config *config);

/* Makes the state the root of a new host. */
struct host *host_open(lua_State *L, const struct host_setup *setup);

/* Any thread. Zeroed at first; NULL if out of memory. */
void *host_extension(struct host *host, const struct extension_type *type);

/* Any thread: whether some run is in progress. */
bool host_is_running_jobs(struct host *host);

/* Calls `visit` with no lock held. Schedulers made meanwhile are not visited. */
void host_each_scheduler(struct host *host, void (*visit)(struct scheduler *, void *),
                         void *context);

/* Any thread: every scheduler refuses new tasks and starts no more runs. */
void host_stop(struct host *host, bool interrupt_runs);

/* Any thread, when the process is about to end: kills the programs that sched.exec has running. */
void host_kill_programs(struct host *host);

/* Any thread: logs each run that is still in progress on a worker. */
void host_report_stuck(struct host *host);

#endif

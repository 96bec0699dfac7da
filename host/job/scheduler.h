/* A pool of the core, with a Lua state for each of its workers. */
#ifndef HOST_JOB_SCHEDULER_H
#define HOST_JOB_SCHEDULER_H

#include "host/base/shareable.h"
#include "host/job/hooks.h"

enum on { ON_DEFAULT, ON_HOME, ON_WORKER };

enum rejection { REJECT_ABORT, REJECT_CALLER_RUNS, REJECT_DISCARD, REJECT_DISCARD_OLDEST };

enum { THREAD_NAME_SIZE = 16 };

struct job_list;

struct scheduler {
    struct shareable base; /* the host's list holds one reference */
    struct host *host;
    struct scheduler *next;
    lsched *pool;
    struct run_stats *run_stats;    /* NULL unless the host has an observer */
    struct run_listener *listeners; /* fixed before any task is scheduled */
    struct run_listener log_listener;

    /* Settings. The core keeps the rest. */
    pthread_mutex_t configuring; /* held to change them; taken before any other lock */
    _Atomic bool virtual_clock, precise, stop_on_error;
    _Atomic enum on on;
    _Atomic enum rejection rejection;
    _Atomic lsched_nanos grace;
    _Atomic size_t memory_limit;
    char thread_name[THREAD_NAME_SIZE]; /* under the host's lock */
    struct hooks hooks;

    _Atomic lsched_id grace_timer;

    bool termination_noticed;
    _Atomic bool termination_announced; /* on_terminated has returned */
    _Atomic bool abandoned;             /* a run has outlasted the grace period */

    _Atomic uint64_t uncollected; /* failed tasks whose error nobody has fetched */

    /* See late_warnings.c. */
    _Atomic lsched_nanos watch_at, warned_of_full_pool_at;
    _Atomic lsched_id watch;
    _Atomic uint64_t watched_waits, warned_waits;

    /* Each is made by its worker, and outlives the thread if it still holds something. */
    _Atomic(struct state *) states[LSCHED_MAX_WORKERS];
};

extern const struct shareable_type SCHEDULER_TYPE;

/* The last to be added is the first to hear. */
static inline void scheduler_listen(struct scheduler *scheduler, struct run_listener *listener) {
    listener->next = scheduler->listeners;
    scheduler->listeners = listener;
}

/* Pushes its handle. The root's thread only. */
struct scheduler *scheduler_new(lua_State *L, struct host *host);

/* Destroys the schedulers that have no task and that nothing refers to. The root's thread only. */
void scheduler_collect(lua_State *L, struct host *host);

/* For a terminated scheduler, in this order. */
void scheduler_close_states(struct scheduler *scheduler);
void scheduler_destroy(struct scheduler *scheduler);

void scheduler_resize(struct scheduler *scheduler, int workers);

/* As lsched_state, but not terminated until on_terminated has run. */
enum lsched_state scheduler_status(struct scheduler *scheduler);

/* The scheduler for placement to treat as a job's own: none, if scheduling calls a hook, since that
 * works only in the script's state. */
const struct shareable *scheduler_for_placement(const struct scheduler *scheduler);

/* Logs each run in progress, as one that would not stop. False if there is none. */
bool scheduler_report_stuck(struct scheduler *scheduler);

/* The open state for a run in that place, on its own thread. NULL if it cannot be opened. */
struct state *scheduler_state(struct scheduler *scheduler, lsched_place place);

/* Refuses new tasks, cancels those that wait, and lists all that had not ended. `spared` is a job
 * not to interrupt, or NULL. */
void scheduler_stop(struct scheduler *scheduler, struct job_list *jobs, bool interrupt_runs,
                    const struct job *spared);

#endif

/* A pool of the core, with a Lua state for each of its workers. */
#ifndef HOST_JOB_SCHEDULER_H
#define HOST_JOB_SCHEDULER_H

#include "host/base/shareable.h"
#include "host/job/host.h"
#include "host/job/run_event.h"

enum on { ON_DEFAULT, ON_HOME, ON_WORKER };

enum rejection { REJECT_ABORT, REJECT_CALLER_RUNS, REJECT_DISCARD, REJECT_DISCARD_OLDEST };

enum { THREAD_NAME_SIZE = 16 };

enum hook {
    /* Copied to every worker. */
    HOOK_BEFORE_RUN,
    HOOK_ON_WORKER_START,
    HOOK_ON_WORKER_STOP,
    /* Called in the script's own state. */
    HOOK_AFTER_RUN,
    HOOK_ON_FAILURE,
    HOOK_ON_TERMINATED,
    /* Called by whoever schedules, even after termination. */
    HOOK_DECORATE,
    HOOK_ON_REJECT,
    HOOK_COUNT,
    COPIED_HOOKS = HOOK_AFTER_RUN,
};

struct hooks {
    struct run_listener listener;
    _Atomic unsigned set;                  /* a bit for each hook that is set */
    int references[HOOK_COUNT];            /* in the root's registry; 0 for none */
    struct snapshot *copies[COPIED_HOOKS]; /* under the host's lock */
    _Atomic size_t backlog;                /* events that have been posted and not yet freed */
    void *joinable; /* under the host's lock: a tsearch tree of events that later ones may join */
    /* The root's alone: the event that is being delivered, and those that wait behind it. */
    struct hook_event *first, *last;
};

static inline bool hooks_have(const struct hooks *hooks, enum hook hook) {
    return atomic_load_explicit(&hooks->set, memory_order_relaxed) >> hook & 1;
}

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

/* Listeners are called in the reverse of the order in which they were added. */
static inline void scheduler_listen(struct scheduler *scheduler, struct run_listener *listener) {
    listener->next = scheduler->listeners;
    scheduler->listeners = listener;
}

/* As lsched_state, but not terminated until on_terminated has run. */
enum lsched_state scheduler_status(struct scheduler *scheduler);

/* The scheduler that a job on a worker may schedule on. NULL if scheduling calls a hook, since that
 * works only in the script's state. */
const struct shareable *scheduler_for_placement(const struct scheduler *scheduler);

/* Calls `visit` with no lock held. Schedulers made meanwhile are not visited. */
void host_each_scheduler(struct host *host, void (*visit)(struct scheduler *, void *),
                         void *context);

/* Any thread: whether some run is in progress. */
bool host_is_running_jobs(struct host *host);

#endif

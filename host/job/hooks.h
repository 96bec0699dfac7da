/* The functions that a script gives a scheduler, to be called around runs and workers. */
#ifndef HOST_JOB_HOOKS_H
#define HOST_JOB_HOOKS_H

#include "host/job/run_event.h"
#include "host/job/state.h"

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
    _Atomic unsigned set;                  /* a bit for each */
    int references[HOOK_COUNT];            /* in the root's registry; 0 for none */
    struct snapshot *copies[COPIED_HOOKS]; /* under the host's lock */
    _Atomic size_t backlog;                /* events that have been posted and not yet freed */
    void *joinable; /* under the host's lock: a tsearch tree of those that others may join */
    struct hook_event *first,
        *last; /* the root's: the one being delivered, and those that it holds up */
};

struct job;
struct hook_event;

extern const char *const HOOK_NAMES[HOOK_COUNT];

static inline bool hooks_have(const struct hooks *hooks, enum hook hook) {
    return atomic_load_explicit(&hooks->set, memory_order_relaxed) >> hook & 1;
}

/* In the root. `function` is a stack index, and the value there may be false to remove the hook.
 * `copy` is for a copied hook, and is retained. */
void hooks_set(lua_State *L, struct scheduler *scheduler, enum hook hook, int function,
               struct snapshot *copy);

/* In the root, for a scheduler that is going. `L` is NULL if the state is closing. */
void hooks_clear(lua_State *L, struct scheduler *scheduler);

/* In the root, once the scheduler has terminated: drops the hooks that cannot be called again,
 * since they may be all that still refers to it. */
void hooks_clear_spent(lua_State *L, struct scheduler *scheduler);

/* Pushes the hook as this state knows it; or nothing, and returns false. */
bool hooks_push(lua_State *L, struct scheduler *scheduler, enum hook hook);

/* On the worker's own thread. An error is logged. */
void hooks_call_for_worker(struct state *state, enum hook hook);

/* A listener's `ended`. After a job's last run, it leaves an event for job_end to post. */
void hooks_note_run(struct run_listener *listener, const struct run_event *event);

/* Has it delivered in the root, after any whose hook is still waiting. Past a backlog, a task's
 * like events are kept as one, with a count and the latest error. Any thread. */
void hook_event_post(struct hook_event *hook_event);

/* In the root: calls on_terminated if its time has come. True if it did. */
bool hooks_notice_termination(struct scheduler *scheduler);

#endif

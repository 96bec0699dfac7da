/* The life of a worker's Lua state. It opens with the first job that needs it. */
#ifndef HOST_JOB_WORKER_H
#define HOST_JOB_WORKER_H

#include "host/job/scheduler.h"

/* These three are called on the worker's thread. If worker_open fails, it logs why and returns
 * NULL. */
void worker_start(struct scheduler *scheduler, int number);
struct state *worker_open(struct scheduler *scheduler, int number);
void worker_stop(struct scheduler *scheduler, int number);

/* For a state that no thread is using and whose jobs have all ended. */
void worker_close(struct state *state);

/* The open state for a run in that place, on its own thread. NULL if it cannot be opened. */
static inline struct state *scheduler_state(struct scheduler *scheduler, lsched_place place) {
    if (place == LSCHED_HOME) return scheduler->host->root;
    struct state *state = scheduler->states[place - 1];
    return state && state->vm.L ? state : worker_open(scheduler, place);
}

#endif

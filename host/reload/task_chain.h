/* A one-shot that schedules its own function again is a repeating task in all but name. Each run is
 * a task of its own, and together they are a chain, which is known by the id of the first. Only a
 * task that the script scheduled begins one. Any thread. */
#ifndef HOST_RELOAD_TASK_CHAIN_H
#define HOST_RELOAD_TASK_CHAIN_H

#include "host/job/reload_hooks.h"

/* For a one-shot that a job is scheduling in `L`. Returns that job if the one-shot is next in its
 * chain, and otherwise NULL. */
struct job *task_chain_previous(lua_State *L, const struct job *job, struct schedule_args args);

/* For a job that another waits for. If it follows that one in a chain, it is really part of its
 * run, and so leaves the chain. */
void task_chain_note_awaited(struct job *job, const struct job *waiter);

/* The id of the first task in the job's chain, which is its own unless it follows another. */
static inline lsched_id task_chain_first(const struct job *job) {
    lsched_id first = job->extra->chain;
    return first ? first : job->id;
}

#endif

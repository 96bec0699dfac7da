/* The four moments when jobs leave their home for the workers. All run on the home's thread. */
#ifndef HOST_DISPATCH_DISPATCH_H
#define HOST_DISPATCH_DISPATCH_H

#include "host/job/job.h"

struct activation;

/* 1. At the call, before the core has the job. A job that `must` leave does, or this raises. Any
 * other leaves only if it captures nothing but libraries. The job's stage says whether it left. */
void dispatch_at_call(lua_State *L, struct job *job, int function, bool must);

/* As dispatch_at_call, for a function that has a cached plan. */
void dispatch_cached(struct job *job, struct snapshot *cached_plan);

/* Both take back the jobs that left at the call, if their libraries have changed since. */
void dispatch_before_wait(struct state *root);
void dispatch_after_turn(struct state *root, bool served);

/* 2. When it falls due and its home is live. Takes along the jobs that are due right after it.
 * False if moving would not pay, and it is to run here and now. */
bool dispatch_when_due(struct state *state, struct job *job, struct lsched_run *run);

/* Whether its last copy is still good: it only reads, and its home has run no other code since. */
static inline bool dispatch_has_good_copy(const struct job *job, const struct state *state) {
    return state == job->home && job->extra->copy_epoch == state->epoch;
}

/* While `state->dispatch->gathering` is set, every job that the core offers goes here in place of
 * running. */
void dispatch_gather(struct state *state, struct job *job, struct lsched_run *run);

/* Ends the gathering, and puts this run off until the gathered jobs have been placed. */
void dispatch_stop_gathering(struct state *state, struct lsched_run *run);

/* 3. When the script parks in sched.run. Raises on failure, and the jobs then stay. */
void dispatch_parked(lua_State *L, struct state *state, struct scheduler *scheduler);

/* At home, after a slow run: plans the jobs that were too many to plan when the script parked. */
void dispatch_after_slow_run(struct job *job);

/* For a periodic job that had a run on a worker when the script parked, and is back: true if it has
 * now been placed for good. */
bool dispatch_leaves_late(struct state *state, struct job *job);

/* Only gives each job the placement that it would get, and the reason. */
void dispatch_dry_run(lua_State *L, struct state *state, struct scheduler *scheduler, bool live);

/* 4. When the run that scheduled them ends on a worker. That run's copy is at `source`. */
void dispatch_children(lua_State *L, struct activation *parent, int source);

#endif

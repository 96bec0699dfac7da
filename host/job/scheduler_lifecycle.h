/* Making schedulers, and destroying those that are no longer used. */
#ifndef HOST_JOB_SCHEDULER_LIFECYCLE_H
#define HOST_JOB_SCHEDULER_LIFECYCLE_H

#include "host/job/scheduler.h"

/* Pushes its handle. The root's thread only. */
struct scheduler *scheduler_new(lua_State *L, struct host *host);

/* Destroys the schedulers that have no task and that nothing refers to. The root's thread only. */
void scheduler_collect(lua_State *L, struct host *host);

/* For a terminated scheduler, in this order. */
void scheduler_close_states(struct scheduler *scheduler);
void scheduler_destroy(struct scheduler *scheduler);

void scheduler_resize(struct scheduler *scheduler, int workers);

#endif

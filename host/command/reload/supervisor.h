/* Runs the script, and answers signals on a thread of its own until every generation has ended.
 *
 * SIGHUP loads a new generation beside the current one, and retires that if the load succeeds.
 *
 * The first SIGINT or SIGTERM starts nothing new and lets runs finish within the grace period. The
 * second, or the end of that period, interrupts them. What still runs a little later is reported,
 * and the process exits without it. */
#ifndef HOST_RELOAD_SUPERVISOR_H
#define HOST_RELOAD_SUPERVISOR_H

#include "core/history/records.h"
#include "host/command/arguments.h"

/* False if a script raised an error, a failure went uncollected or runs had to be interrupted. */
bool supervisor_run(const struct invocation *invocation);

/* Any thread. Stops as a first SIGTERM does, and makes supervisor_run false. */
void supervisor_fail(void);

/* Any thread. As saved_tasks_restore. */
void supervisor_restore(const struct task_copy *records);

#endif

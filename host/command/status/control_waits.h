/* Clients of the control socket whose reply comes when a run or a reload has ended: an
 * {"outcome": "succeeded", "failed", "interrupted" or "unfinished", "why": "..."}. The thread that
 * sees the end sends it, without blocking. Any thread may call these. */
#ifndef HOST_STATUS_CONTROL_WAITS_H
#define HOST_STATUS_CONTROL_WAITS_H

#include "host/command/status/task_list.h"

/* These wait for the next to begin, and keep a duplicate of `connection`. False if they cannot. */
bool control_waits_add_run(int connection, const struct task_ref *task);
bool control_waits_add_reload(int connection);

/* Before the scheduler has a task. It hears after the scheduler's other listeners, so that the
 * status and the log have a run before its client does. */
void control_waits_listen(struct scheduler *scheduler, struct run_listener *listener);

void control_waits_reload_began(void);
void control_waits_reload_ended(const char *error); /* NULL if it succeeded */

/* Drops the clients that have left, and answers those whose task has gone. False if none waits. */
bool control_waits_sweep(void);

/* Answers all that are left, as the host exits. */
void control_waits_close(void);

#endif

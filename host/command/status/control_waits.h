/* Clients of the control socket whose reply comes later. For a run or a reload it is an
 * {"outcome": "succeeded", "failed", "interrupted" or "unfinished", "why": "..."}, and the thread
 * that sees the end sends it, without blocking. Any thread may call these.
 *
 * A client reads to the end of the stream. That comes only once --state has the run, so the next
 * command finds it in the history. */
#ifndef HOST_STATUS_CONTROL_WAITS_H
#define HOST_STATUS_CONTROL_WAITS_H

#include "core/history/recorder.h"
#include "host/command/status/stored_trigger.h"
#include "host/command/status/task_list.h"

/* Before the first client. `history` is NULL without --state. */
void control_waits_open(struct recorder *history);

/* ---- Adding a client: each keeps a duplicate of `connection`, or is false ---- */

/* Waits for the task's next run to begin and to end. */
bool control_waits_add_run(int connection, const struct task_ref *task);

/* Waits for the next reload to begin and to end. */
bool control_waits_add_reload(int connection);

/* Waits until the trigger is over, and then finishes it. */
bool control_waits_add_stored(int connection, struct stored_trigger *trigger);

/* ---- Answering ---- */

/* Before the scheduler has a task. It hears after the scheduler's other listeners, so that the
 * status, the log and the history have a run before its client does. */
void control_waits_listen(struct scheduler *scheduler);

/* The clients that wait for a reload now wait for this one. */
void control_waits_reload_began(void);

/* Answers the clients of that reload. `error` is NULL if it succeeded. */
void control_waits_reload_ended(const char *error);

/* Lets go of the clients that have left, or have nothing more to wait for. False if none waits. */
bool control_waits_sweep(void);

/* Answers all that are left, as the host exits. */
void control_waits_close(void);

#endif

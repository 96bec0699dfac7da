/* Passing the tasks of a script to its next version. The transfers that a reload cannot complete
 * at once are kept for the whole process, under a lock of their own. Any thread; no Lua call. */
#ifndef HOST_RELOAD_RELOAD_H
#define HOST_RELOAD_RELOAD_H

#include "core/history/records.h"
#include "host/command/reload/declared_tasks.h"

/* Retires the old host, which is NULL if it has closed, lets the new one's frozen tasks start, and
 * logs the outcome. False, with nothing changed, if there is not enough memory. */
bool reload_switch(struct host *old_host, const struct declared_tasks *old_tasks,
                   struct host *new_host, const struct declared_tasks *new_tasks);

/* As job_schedule, for a repeating task that has an identity and comes after loading. */
enum lsched_status reload_schedule_late(struct job *job, const struct lsched_task *task);

/* As job_schedule, for a task of the first script that is `recorded`; see saved_tasks.h. */
enum lsched_status reload_schedule_saved(struct job *job, const struct lsched_task *task,
                                         struct task_key key);

/* As saved_tasks_restore. */
void reload_restore(const struct task_copy *records);

/* Completes the transfers whose old runs have ended. Returns when to call it again. */
lsched_nanos reload_advance(void);

/* Call before a host closes. */
void reload_forget(const struct host *host);

#endif

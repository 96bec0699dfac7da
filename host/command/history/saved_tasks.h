/* The named tasks that --state remembers, which makes a restart like a reload: each has a record
 * that follows its job, and that a later process transfers to the same task there.
 *
 * Tasks that share a name have their records in order. They are kept for the whole process, under a
 * lock that is taken after that of the reload. Any thread; no Lua call. Without --state no job is
 * `recorded`, and nothing here does anything. */
#ifndef HOST_HISTORY_SAVED_TASKS_H
#define HOST_HISTORY_SAVED_TASKS_H

#include "core/history/recorder.h"
#include "host/reload/task_store.h"

/* Before the first script. */
void saved_tasks_open(struct recorder *recorder);

/* ---- From run events ---- */

/* Writes the run, with its task if that is saved. `event` may be NULL if the job was not running.
 */
void saved_tasks_note_run(const struct job *job, const struct run_event *event,
                          const struct run_report *run);

/* The job has been paused, resumed or rescheduled, or it has ended. */
void saved_tasks_note_change(struct job *job);

/* ---- Under the lock of the reload ---- */

extern const struct task_store SAVED_TASKS;

/* The store's `end_loading`, which also follows the first load. */
void saved_tasks_end_loading(void);

/* Takes what earlier processes saved. If it comes after the script has begun, a task that has not
 * run or been steered goes on from its record, and any other takes only its pause and totals. */
void saved_tasks_restore(const struct task_copy *records);

#endif

/* The named tasks that --state remembers, which makes a restart like a reload: each has a record
 * that follows its job, and that a later process transfers to the same task there.
 *
 * Tasks that share a name have their records in order. They are kept for the whole process, under a
 * lock that is taken after that of reload.c. Any thread; no Lua call. Without --state no job is
 * `recorded`, and nothing here does anything. */
#ifndef HOST_RELOAD_SAVED_TASKS_H
#define HOST_RELOAD_SAVED_TASKS_H

#include "core/history/recorder.h"
#include "host/command/reload/task_transfer.h"

/* Before the first script. */
void saved_tasks_open(struct recorder *recorder);

/* ---- From run events ---- */

/* Writes the run, with its task if that is saved. `event` may be NULL if the job was not running.
 */
void saved_tasks_note_run(const struct job *job, const struct run_event *event,
                          const struct run_report *run);

/* The job has been paused, resumed or rescheduled, or it has ended. */
void saved_tasks_note_change(struct job *job);

/* ---- Under the lock of reload.c ---- */

/* Lets a frozen job start that succeeds no task of this process: from its record, if it has one. */
void saved_tasks_start(struct job *job, struct task_key key);

/* Before and after a job is thawed: gives it a record, and writes that. */
void saved_tasks_attach(struct job *job, struct task_key key);
void saved_tasks_save(struct job *job);

/* Takes the record from a job that a reload is about to cancel. */
void saved_tasks_detach(struct job *job, bool has_successor);

/* Around a reload's transfers: frees the records of tasks that have ended for the new script; and
 * marks as removed those that a script has not declared. The second also follows the first load. */
void saved_tasks_begin_generation(void);
void saved_tasks_end_loading(void);

/* Takes what earlier processes saved. If it comes after the script has begun, a task that has not
 * run or been steered goes on from its record, and any other takes only its pause and totals. */
void saved_tasks_restore(const struct task_copy *records);

/* Before a host closes. */
void saved_tasks_forget(const struct host *host);

#endif

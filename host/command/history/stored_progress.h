/* A task's progress as a history stores it, and back. The stored form is on the wall clock, and
 * owes nothing to the process or the version that wrote it. Any thread. */
#ifndef HOST_HISTORY_STORED_PROGRESS_H
#define HOST_HISTORY_STORED_PROGRESS_H

#include "core/history/records.h"
#include "host/reload/task_transfer.h"

/* The job's schedule in words, for the caller to free. NULL if out of memory. */
char *stored_schedule_new(const struct job *job);

/* Brings the record up to date with the job. While that is in a run, `event` is the run's, or NULL
 * if the caller is not running it. A run that has only begun, or that a shutdown broke off, is
 * stored as one that has failed: it is tried again if it has attempts left. */
void stored_progress_update(struct task_record *record, const struct job *job,
                            const struct run_event *event);

/* The transfer that a reload would make from the recorded task to `job`, whose key and schedule are
 * given. Sets `missed` to the runs that it drops or folds. */
struct transfer stored_progress_transfer(const struct task_record *record, struct job *job,
                                         struct task_key key, const char *schedule,
                                         uint64_t *missed);

#endif

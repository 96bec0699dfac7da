/* Warnings for jobs that are held up: behind other jobs, or by a script that does not wait. */
#ifndef HOST_JOB_LATE_WARNINGS_H
#define HOST_JOB_LATE_WARNINGS_H

#include "host/job/job.h"

#define HOLD_UP_LIMIT LSCHED_SECOND

/* Of one state. */
struct recent_runs {
    lsched_nanos busy_since, last_stop;
    lsched_id last_id;
    struct text *slow_job; /* the last one that ran for long, and when it stopped */
    lsched_id slow_id;
    lsched_nanos slow_until;
};

/* Any thread, with or without the host's lock: home may have an earlier deadline, or the script
 * has stopped waiting. */
void late_warnings_arm(struct scheduler *scheduler);
void late_warnings_disarm(struct scheduler *scheduler);

/* After a job has had the state's thread, and before another has it. */
void late_warnings_note_run(const struct state *state, const struct job *job,
                            const struct lsched_run *run);
void late_warnings_check_start(const struct state *state, struct job *job,
                               const struct lsched_run *run);

#endif

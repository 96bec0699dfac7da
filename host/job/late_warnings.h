/* Warnings for jobs that are held up: behind other jobs, or by a script that does not wait. */
#ifndef HOST_JOB_LATE_WARNINGS_H
#define HOST_JOB_LATE_WARNINGS_H

#include "host/job/job.h"

#define HOLD_UP_LIMIT LSCHED_SECOND

/* An unbroken backlog of jobs that take turns because of a capture. */
struct backlog {
    uint32_t turns; /* as in those jobs' extras */
    lsched_nanos since, last_stop;
    lsched_nanos spent; /* in their runs, so that a busy script does not count */
    lsched_id last_id;
    struct text *last_name; /* kept only once `spent` is worth a warning */
    uintptr_t told;         /* the address of the last reason that was considered for a warning */
};

enum { BACKLOGS = 16 };

/* Of one state. */
struct recent_runs {
    lsched_nanos busy_since, last_stop;
    lsched_id last_id;
    struct backlog backlogs[BACKLOGS]; /* by `turns` */
};

void recent_runs_clear(struct recent_runs *recent);

/* Any thread, with or without the host's lock: home may have an earlier deadline, or the script
 * has stopped waiting. */
void late_warnings_arm(struct scheduler *scheduler);
void late_warnings_disarm(struct scheduler *scheduler);

/* On the state's thread, as a run ends or waits. */
void late_warnings_note_run(const struct state *state, const struct job *job,
                            const struct lsched_run *run);

/* On the state's thread, as a run starts: warns if other jobs have held it up. */
void late_warnings_check_start(const struct state *state, const struct job *job,
                               const struct lsched_run *run);

#endif

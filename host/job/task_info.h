/* What task:info, the status and `sched check` say of a task. */
#ifndef HOST_JOB_TASK_INFO_H
#define HOST_JOB_TASK_INFO_H

#include "core/calendar/cron_schedule.h"
#include "host/job/job_placement.h"

/* What does not apply is zero. The pointers last as long as the job. */
struct task_info {
    const char *name;
    size_t name_length;
    const char *kind, *state, *placement;
    lsched_nanos period;
    const struct cron_schedule *calendar;
    uint64_t runs, failures, missed;
    uint32_t attempt;
    bool has_due, has_time; /* the next start, on the scheduler's clock and on the wall clock */
    lsched_nanos due;
    epoch_micros time;
    char reason[REASON_SIZE];
};

/* Any thread. */
struct task_info task_info_of(struct job *job);
const char *task_state_name(const struct job *job);

/* Of a task that has no trigger. */
const char *task_kind_name(enum lsched_kind kind);

/* NULL if it has none. */
const char *task_info_zone(const struct task_info *task);

/* Pushes it as task:info does, apart from `last_error`. */
void task_info_push(lua_State *L, const struct task_info *task);

#endif

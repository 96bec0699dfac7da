/* The trigger that makes a task follow the wall clock: at the times of a cron expression, or once.
 *
 * It sets the task's deadline when a run ends, when the clock is set, and if the task falls due
 * while the wall clock says otherwise. */
#ifndef CORE_CALENDAR_CALENDAR_TRIGGER_H
#define CORE_CALENDAR_CALENDAR_TRIGGER_H

#include "core/calendar/cron_schedule.h"
#include "core/pool/trigger.h"

struct calendar_config {
    struct cron_schedule schedule; /* its expression is copied; its zone must outlast the trigger */
    epoch_micros time;             /* if it has no expression */
    enum lsched_missed missed;
    lsched_nanos jitter;
};

/* With one reference. NULL if out of memory. */
struct trigger *calendar_trigger_new(lsched *pool, const struct calendar_config *config);

#endif

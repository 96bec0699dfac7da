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

enum { CALENDAR_UNSET = -1 };

/* What its trigger_progress holds. */
struct calendar_progress {
    uint64_t salt;
    epoch_micros slot;     /* the next time by the calendar, before jitter */
    epoch_micros served;   /* the times up to this one have had their run */
    epoch_micros origin;   /* of the wall clock, when the deadline was last set */
    lsched_nanos retry_at; /* when a failed run is tried again, or CALENDAR_UNSET */
    lsched_nanos moved_to; /* when a rescheduled run is due, or CALENDAR_UNSET */
};

_Static_assert(sizeof(struct calendar_progress) == sizeof(struct trigger_progress),
               "it is saved whole");

/* With one reference. NULL if out of memory. */
struct trigger *calendar_trigger_new(lsched *pool, const struct calendar_config *config);

/* The `time` of its config. */
epoch_micros calendar_trigger_time(const struct trigger *trigger);

#endif

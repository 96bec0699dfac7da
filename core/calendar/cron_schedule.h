/* A cron expression in its zone, as times on the wall clock. */
#ifndef CORE_CALENDAR_CRON_SCHEDULE_H
#define CORE_CALENDAR_CRON_SCHEDULE_H

#include "core/calendar/module.h"
#include "core/pool/missed.h"

struct cron_schedule {
    const struct calendar_module *module; /* these two are NULL for one time that needed no zone */
    struct zone *zone;
    const char *expression; /* NULL for one time */
    struct cron cron;
};

/* The first time after `time`, or CIVIL_NEVER. */
static inline epoch_micros cron_schedule_after(const void *context, epoch_micros time) {
    const struct cron_schedule *schedule = context;
    epoch_seconds after = floor_divide(time, CIVIL_MICROS);
    if (!schedule->expression || after < CIVIL_FIRST - CIVIL_DAY || after > CIVIL_LAST)
        return CIVIL_NEVER;
    epoch_seconds next = schedule->module->cron_next(&schedule->cron, schedule->zone, after);
    return next == CIVIL_NEVER ? next : next * CIVIL_MICROS;
}

static inline struct slots cron_schedule_slots(const struct cron_schedule *schedule,
                                               enum lsched_missed policy, int64_t jitter) {
    return (struct slots){policy, CIVIL_MICROS, jitter, 0, cron_schedule_after, schedule};
}

#endif

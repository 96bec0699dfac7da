/* A cron expression in its zone, as times on the wall clock. */
#ifndef CORE_CALENDAR_CRON_SCHEDULE_H
#define CORE_CALENDAR_CRON_SCHEDULE_H

#include "core/base/plugin.h"
#include "core/calendar/module.h"
#include "core/pool/missed.h"

struct cron_schedule {
    const struct calendar_module *module; /* NULL if `zone` is */
    struct zone *zone;                    /* NULL for one time that needed no zone */
    const char *expression;               /* NULL for one time */
    struct cron cron;
};

extern const struct plugin CALENDAR_PLUGIN;

enum { CALENDAR_PROBLEM_SIZE = 1024 };

/* Unless it is sound, `problem` says why. One that is doubtful can be used, with a warning. */
enum schedule_verdict { SCHEDULE_REFUSED, SCHEDULE_DOUBTFUL, SCHEDULE_SOUND };

/* A NULL name, with no length, is the local zone. Returns NULL after setting `problem`. */
struct zone *calendar_find_zone(struct calendar calendar, const char *name, size_t length,
                                char problem[CALENDAR_PROBLEM_SIZE]);

/* Fills in a schedule that has its `expression`, of that length, and perhaps a `zone`. Without one
 * it gets the zone after CRON_TZ=, or else the local one. */
enum schedule_verdict cron_schedule_read(struct cron_schedule *schedule, size_t length,
                                         struct calendar calendar,
                                         char problem[CALENDAR_PROBLEM_SIZE]);

/* Whether it has a time after `now`. One whose years have passed is only doubtful, so that a
 * program which ran last year still starts. */
enum schedule_verdict cron_schedule_check_fires(const struct cron_schedule *schedule,
                                                epoch_seconds now,
                                                char problem[CALENDAR_PROBLEM_SIZE]);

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

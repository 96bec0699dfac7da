/* Reading zones, cron expressions and times. */
#ifndef HOST_API_CALENDAR_H
#define HOST_API_CALENDAR_H

#include "core/calendar/module.h"
#include "host/api/options.h"

/* Each of these raises if the value at `index` is wrong. */
struct calendar check_calendar(struct call call);
struct zone *check_zone(struct call call, int index);                    /* 0 for the local zone */
epoch_micros check_time(struct call call, int index, struct zone *zone); /* NULL for the local */

/* Returns the expression's zone: the one after CRON_TZ=, the one at `tz`, or else the local one. */
struct zone *check_cron(struct call call, int index, int tz, struct cron *cron);

/* Raises if the expression at `index` has no time after `now`. If that is because its years have
 * passed it only warns, so that a script which ran last year still starts. */
void check_fires(struct call call, int index, const struct cron *cron, struct zone *zone,
                 epoch_seconds now);

/* A request's `new_trigger`, for the time or the expression that is the call's first argument. */
trigger_factory calendar_at, calendar_cron;

#endif

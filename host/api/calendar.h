/* The calendar's side of scheduling a task and of describing one. */
#ifndef HOST_API_CALENDAR_H
#define HOST_API_CALENDAR_H

#include "api/options.h"
#include "calendar/appointment.h"

/* Each of these raises if the value at `index` is wrong. */
const struct almanac *check_almanac(struct call call);
struct zone *check_zone(struct call call, int index);                    /* 0 for the local zone */
epoch_micros check_time(struct call call, int index, struct zone *zone); /* NULL for the local */

/* Returns the expression's zone: the one after CRON_TZ=, the one at `tz`, or else the local one. */
struct zone *check_cron(struct call call, int index, int tz, struct cron *cron);

/* Raises if the expression at `index` has no time after `now`. If that is because its years have
 * passed it only warns, so that a script which ran last year still starts. */
void check_fires(struct call call, int index, const struct cron *cron, struct zone *zone,
                 epoch_seconds now);

/* Puts a new job on the calendar, by the call's first argument. Returns its first deadline. */
lsched_nanos calendar_enter(struct call call, struct job *job, const struct options *options);

/* Adds to the result of task:info, which is on top. */
void calendar_describe(lua_State *L, struct job *job);

#endif

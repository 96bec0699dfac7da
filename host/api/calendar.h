/* The calendar's side of scheduling a task and of describing one. */
#ifndef HOST_API_CALENDAR_H
#define HOST_API_CALENDAR_H

#include "api/options.h"
#include "calendar/appointment.h"

/* Each of these raises if the value at `index` is wrong. */
const struct almanac *check_almanac(struct call call);
struct zone *check_zone(struct call call, int index); /* 0 for the local zone */
void check_cron(struct call call, int index, struct cron *cron);
epoch_micros check_time(struct call call, int index, struct zone *zone); /* NULL for the local */

/* Puts a new job on the calendar, by the call's first argument. Returns its first deadline. */
lsched_nanos calendar_enter(struct call call, struct job *job, const struct options *options);

/* Adds to the result of task:info, which is on top. */
void calendar_describe(lua_State *L, struct job *job);

#endif

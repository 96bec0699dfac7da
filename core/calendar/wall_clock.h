/* The wall clock, seen as a pool's own clock plus an origin. The origin changes only when the wall
 * clock is set or the machine wakes, so equal times give exactly equal deadlines. Any thread. */
#ifndef CORE_CALENDAR_WALL_CLOCK_H
#define CORE_CALENDAR_WALL_CLOCK_H

#include "core/calendar/civil.h"
#include "core/lsched.h"

struct moment {
    epoch_micros origin; /* the wall time at which the pool's clock read 0 */
    epoch_micros time;   /* never ahead of the wall clock */
    lsched_nanos now;
};

struct moment wall_clock_read(lsched *pool);

/* When the wall clock will read `time`, unless it is set meanwhile. */
lsched_nanos wall_clock_deadline(struct moment moment, epoch_micros time);

/* How often the real clock has been found to be set, as of now. */
uint64_t wall_clock_changes(void);

/* For a pool on the virtual clock. Tells its triggers. */
void wall_clock_set_virtual(lsched *pool, epoch_micros time);

#endif

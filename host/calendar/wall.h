/* The wall clock, seen as a scheduler's own clock plus an origin. The origin changes only when the
 * wall clock is set or the machine wakes, so equal times give exactly equal deadlines. */
#ifndef HOST_WALL_H
#define HOST_WALL_H

#include "calendar/civil.h"
#include "calendar/steps.h"
#include "lsched.h"

#include <pthread.h>

struct host;
struct scheduler;

/* A host's view of the real one. */
struct wall {
    _Atomic epoch_micros origin;
    _Atomic bool watched, stopping;
    _Atomic uint64_t changes; /* of the origin */
    uint64_t followed;        /* as many of them as the watcher has seen */
    struct steps steps;
    pthread_t watcher;
};

struct moment {
    epoch_micros origin; /* the wall time at which the scheduler's clock read 0 */
    epoch_micros time;   /* never ahead of the wall clock */
    lsched_nanos now;
};

struct moment wall_read(struct scheduler *scheduler);

/* When the wall clock will read `time`, unless it is set meanwhile. */
lsched_nanos wall_deadline(struct moment moment, epoch_micros time);

/* Makes sure that calendar jobs are planned again whenever the real clock is set. Returns 0, or an
 * error number. */
int wall_watch(struct host *host);
void wall_stop_watching(struct host *host);

/* For a scheduler on the virtual clock. */
void wall_set_virtual(struct scheduler *scheduler, epoch_micros time);

#endif

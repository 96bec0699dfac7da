/* What `missed` does when a repeating schedule has fallen behind: the one policy for fixed rates,
 * cron and stored jobs. Holds no lock and reads no clock. Times are in any one unit. */
#ifndef CORE_POOL_MISSED_H
#define CORE_POOL_MISSED_H

#include "core/lsched.h"

/* The times at which runs are due, before jitter. INT64_MAX is never. */
struct slots {
    enum lsched_missed policy;
    int64_t second; /* one second, in the unit of these times */
    int64_t jitter; /* a slot is not late until this much after it */
    int64_t period; /* of a fixed rate; or 0, to use `after` and `calendar` */
    int64_t (*after)(const void *calendar, int64_t time);
    const void *calendar;
};

/* The first slot after `slot`. */
int64_t slots_next(const struct slots *slots, int64_t slot);

/* The first slot from `slot` on that is after `time`. Adds those before it to `passed`, unless that
 * is NULL. */
int64_t slots_pass(const struct slots *slots, int64_t slot, int64_t time, uint64_t *passed);

/* Whether it is too late to start the run for `slot`. If so, call missed_catch_up. */
bool missed_skips(const struct slots *slots, int64_t slot, int64_t now);

/* The first slot from `slot` on that still gets a run, given when the last run started. Adds the
 * others to `missed`, unless that is NULL. */
int64_t missed_catch_up(const struct slots *slots, int64_t slot, int64_t started, int64_t now,
                        uint64_t *missed);

#endif

/* The monotonic clock, and arithmetic on it that saturates. */
#ifndef CORE_BASE_NANOS_H
#define CORE_BASE_NANOS_H

#include "core/base/platform.h"
#include "core/lsched.h"

#include <time.h>

static inline lsched_nanos nanos_read(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * LSCHED_SECOND + now.tv_nsec;
}

static inline lsched_nanos nanos_now(void) {
    return nanos_read(CLOCK_MONOTONIC);
}

/* Behind nanos_now by up to one kernel tick, and several times cheaper. */
static inline lsched_nanos nanos_coarse(void) {
    return nanos_read(PLATFORM_COARSE_CLOCK);
}

/* A task that is this late by the coarse clock does not need the precise one. */
#define PLAINLY_LATE (20 * LSCHED_MILLISECOND)

/* A negative duration counts as zero, so nothing jumps ahead of what is already due. */
static inline lsched_nanos nanos_after(lsched_nanos instant, lsched_nanos duration) {
    if (duration <= 0) return instant;
    return instant > LSCHED_NEVER - duration ? LSCHED_NEVER : instant + duration;
}

static inline lsched_nanos nanos_min(lsched_nanos a, lsched_nanos b) {
    return a < b ? a : b;
}

static inline struct timespec nanos_to_timespec(lsched_nanos nanos) {
    return (struct timespec){nanos / LSCHED_SECOND, nanos % LSCHED_SECOND};
}

/* Rounds to nearest. `seconds` must not be NaN. */
static inline lsched_nanos nanos_from_seconds(double seconds) {
    double nanos = seconds * (double)LSCHED_SECOND;
    if (nanos >= (double)LSCHED_NEVER) return LSCHED_NEVER;
    if (nanos <= -(double)LSCHED_NEVER) return -LSCHED_NEVER;
    return (lsched_nanos)(nanos < 0 ? nanos - 0.5 : nanos + 0.5);
}

static inline double nanos_to_seconds(lsched_nanos nanos) {
    return (double)nanos / (double)LSCHED_SECOND;
}

#endif

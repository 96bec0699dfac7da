/* Counts durations in eight buckets to the octave. Holds no lock. */
#ifndef CORE_BASE_HISTOGRAM_H
#define CORE_BASE_HISTOGRAM_H

#include "core/lsched.h"

enum { HISTOGRAM_STEP_BITS = 3, HISTOGRAM_STEPS = 8, HISTOGRAM_BUCKETS = 61 * HISTOGRAM_STEPS };

struct histogram {
    lsched_nanos max;
    uint64_t buckets[HISTOGRAM_BUCKETS];
};

/* `value` must not be negative. */
static inline void histogram_add(struct histogram *histogram, lsched_nanos value) {
    int shift = 63 - __builtin_clzll((uint64_t)value | HISTOGRAM_STEPS) - HISTOGRAM_STEP_BITS;
    histogram->buckets[(lsched_nanos)shift * HISTOGRAM_STEPS + (value >> shift)]++;
    if (value > histogram->max) histogram->max = value;
}

void histogram_merge(struct histogram *into, const struct histogram *from);

/* 0 if the histogram is empty. */
lsched_nanos histogram_quantile(const struct histogram *histogram, double quantile);

#endif

#include "core/base/histogram.h"

#include "core/base/nanos.h"

void histogram_merge(struct histogram *into, const struct histogram *from) {
    for (int i = 0; i < HISTOGRAM_BUCKETS; i++) into->buckets[i] += from->buckets[i];
    if (from->max > into->max) into->max = from->max;
}

static lsched_nanos middle_of(int bucket) {
    if (bucket < 2 * HISTOGRAM_STEPS) return bucket;
    int shift = bucket / HISTOGRAM_STEPS - 1;
    lsched_nanos step = HISTOGRAM_STEPS + bucket % HISTOGRAM_STEPS;
    return (2 * step + 1) << (shift - 1);
}

lsched_nanos histogram_quantile(const struct histogram *histogram, double quantile) {
    uint64_t total = 0, seen = 0;
    for (int i = 0; i < HISTOGRAM_BUCKETS; i++) total += histogram->buckets[i];
    for (int i = 0; i < HISTOGRAM_BUCKETS; i++) {
        seen += histogram->buckets[i];
        if ((double)seen >= quantile * (double)total)
            return nanos_min(middle_of(i), histogram->max);
    }
    return histogram->max;
}

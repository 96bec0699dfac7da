/* Counts of runs. One thread writes a set of counters and any may read it, so a count costs no lock
 * and no atomic addition. */
#ifndef HOST_METRICS_COUNTERS_H
#define HOST_METRICS_COUNTERS_H

#include "core/base/nanos.h"
#include "host/metrics/metric_names.h"

#include <stdatomic.h>

enum { COUNTERS_BUCKETS = 17 };

/* Each bucket's greatest value. The last is LSCHED_NEVER. */
extern const lsched_nanos COUNTERS_BOUNDS[COUNTERS_BUCKETS];

struct histogram {
    _Atomic double sum; /* of nanoseconds, which a saturated pool would overflow as an integer */
    unsigned hint;      /* the bucket of the last value */
    _Atomic uint64_t buckets[COUNTERS_BUCKETS];
};

struct counters {
    struct histogram lateness, duration;
    _Atomic uint64_t failures;

    /* For the repeating tasks of each name, by its number in metric_names.h. */
    struct name_counters {
        _Atomic uint64_t runs, failures;
        _Atomic lsched_nanos succeeded; /* when a run last did, or 0 */
    } names[MAX_METRIC_NAMES];
};

#define counter_get(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define counter_set(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)
#define counter_add(field, amount) counter_set(field, counter_get(field) + (amount))

static inline void histogram_add(struct histogram *histogram, lsched_nanos value) {
    unsigned bucket = histogram->hint;
    while (value > COUNTERS_BOUNDS[bucket]) bucket++;
    while (bucket > 0 && value <= COUNTERS_BOUNDS[bucket - 1]) bucket--;
    histogram->hint = bucket;
    counter_add(histogram->buckets[bucket], 1);
    counter_add(histogram->sum, (double)value);
}

uint64_t histogram_count(const struct histogram *histogram);

/* `shift` takes the instants of `from` to the clock of `into`. */
void counters_merge(struct counters *into, const struct counters *from, lsched_nanos shift);

#endif

#include "host/metrics/counters.h"

#define MICROS LSCHED_MICROSECOND
#define MILLIS LSCHED_MILLISECOND
#define SECONDS LSCHED_SECOND

const lsched_nanos COUNTERS_BOUNDS[COUNTERS_BUCKETS] = {
    25 * MICROS,  100 * MICROS, 250 * MICROS,  1 * MILLIS,     2500 * MICROS, 10 * MILLIS,
    25 * MILLIS,  100 * MILLIS, 250 * MILLIS,  1 * SECONDS,    2500 * MILLIS, 10 * SECONDS,
    30 * SECONDS, 60 * SECONDS, 300 * SECONDS, 1800 * SECONDS, LSCHED_NEVER};

uint64_t histogram_count(const struct histogram *histogram) {
    uint64_t count = 0;
    for (int i = 0; i < COUNTERS_BUCKETS; i++) count += counter_get(histogram->buckets[i]);
    return count;
}

static void merge_histogram(struct histogram *into, const struct histogram *from) {
    counter_add(into->sum, counter_get(from->sum));
    for (int i = 0; i < COUNTERS_BUCKETS; i++)
        counter_add(into->buckets[i], counter_get(from->buckets[i]));
}

static void merge_name(struct name_counters *into, const struct name_counters *from,
                       lsched_nanos shift) {
    counter_add(into->runs, counter_get(from->runs));
    counter_add(into->failures, counter_get(from->failures));
    lsched_nanos succeeded = counter_get(from->succeeded);
    if (succeeded && nanos_after(shift, succeeded) > counter_get(into->succeeded))
        counter_set(into->succeeded, nanos_after(shift, succeeded));
}

void counters_merge(struct counters *into, const struct counters *from, lsched_nanos shift) {
    merge_histogram(&into->lateness, &from->lateness);
    merge_histogram(&into->duration, &from->duration);
    counter_add(into->failures, counter_get(from->failures));
    for (int i = 0; i < MAX_METRIC_NAMES; i++) merge_name(&into->names[i], &from->names[i], shift);
}

#include "host/command/status/counters.h"

#define MICROS LSCHED_MICROSECOND
#define MILLIS LSCHED_MILLISECOND
#define SECONDS LSCHED_SECOND

const lsched_nanos TALLY_BOUNDS[TALLY_BUCKETS] = {
    25 * MICROS,  100 * MICROS, 250 * MICROS,  1 * MILLIS,     2500 * MICROS, 10 * MILLIS,
    25 * MILLIS,  100 * MILLIS, 250 * MILLIS,  1 * SECONDS,    2500 * MILLIS, 10 * SECONDS,
    30 * SECONDS, 60 * SECONDS, 300 * SECONDS, 1800 * SECONDS, LSCHED_NEVER};

uint64_t spread_count(const struct spread *spread) {
    uint64_t count = 0;
    for (int i = 0; i < TALLY_BUCKETS; i++) count += tally_get(spread->buckets[i]);
    return count;
}

static void merge_spread(struct spread *into, const struct spread *from) {
    tally_add(into->sum, tally_get(from->sum));
    for (int i = 0; i < TALLY_BUCKETS; i++)
        tally_add(into->buckets[i], tally_get(from->buckets[i]));
}

static void merge_name(struct name_tally *into, const struct name_tally *from, lsched_nanos shift) {
    tally_add(into->runs, tally_get(from->runs));
    tally_add(into->failures, tally_get(from->failures));
    tally_add(into->missed, tally_get(from->missed));
    lsched_nanos succeeded = tally_get(from->succeeded);
    if (succeeded && nanos_after(shift, succeeded) > tally_get(into->succeeded))
        tally_set(into->succeeded, nanos_after(shift, succeeded));
}

void tally_merge(struct tally *into, const struct tally *from, lsched_nanos shift) {
    merge_spread(&into->lateness, &from->lateness);
    merge_spread(&into->duration, &from->duration);
    tally_add(into->failures, tally_get(from->failures));
    for (int i = 0; i < TALLY_NAMES; i++) merge_name(&into->names[i], &from->names[i], shift);
}

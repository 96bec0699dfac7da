/* Counts of runs. One thread writes a tally and any may read it, so a count costs no lock and no
 * atomic addition. */
#ifndef HOST_STATUS_COUNTERS_H
#define HOST_STATUS_COUNTERS_H

#include "core/base/nanos.h"

#include <stdatomic.h>

enum { TALLY_BUCKETS = 17, TALLY_NAMES = 200 };

/* Each bucket's greatest value. The last is LSCHED_NEVER. */
extern const lsched_nanos TALLY_BOUNDS[TALLY_BUCKETS];

struct spread {
    _Atomic double sum; /* of nanoseconds, which a saturated pool would overflow as an integer */
    unsigned hint;      /* the bucket of the last value */
    _Atomic uint64_t buckets[TALLY_BUCKETS];
};

struct tally {
    struct spread lateness, duration;
    _Atomic uint64_t failures;

    /* For the repeating tasks of each name that has a number in the journal. */
    struct name_tally {
        _Atomic uint64_t runs, failures, missed;
        _Atomic lsched_nanos succeeded; /* when a run last did, or 0 */
    } names[TALLY_NAMES];
};

#define tally_get(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define tally_set(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)
#define tally_add(field, amount) tally_set(field, tally_get(field) + (amount))

static inline void spread_add(struct spread *spread, lsched_nanos value) {
    unsigned bucket = spread->hint;
    while (value > TALLY_BOUNDS[bucket]) bucket++;
    while (bucket > 0 && value <= TALLY_BOUNDS[bucket - 1]) bucket--;
    spread->hint = bucket;
    tally_add(spread->buckets[bucket], 1);
    tally_add(spread->sum, (double)value);
}

uint64_t spread_count(const struct spread *spread);

/* `shift` takes the instants of `from` to the clock of `into`. */
void tally_merge(struct tally *into, const struct tally *from, lsched_nanos shift);

#endif

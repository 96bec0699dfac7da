#include "core/calendar/wall_clock.h"

#include "core/pool/pool.h"

/* How far the origin may be from the truth, which is how late it can make a start. */
#define TOLERANCE (20 * LSCHED_MICROSECOND)
enum { MEASUREMENTS = 4 };

static _Atomic epoch_micros known_origin;
static _Atomic uint64_t changes; /* of that */

/* The two clocks cannot be read at one instant, so the true origin is known only within bounds. */
static epoch_micros real_origin(void) {
    for (int attempt = 1;; attempt++) {
        lsched_nanos before = nanos_now(), real = nanos_read(CLOCK_REALTIME), after = nanos_now();
        epoch_micros known = known_origin;
        lsched_nanos nanos = known * LSCHED_MICROSECOND;
        if (nanos <= real - before && nanos >= real - after - TOLERANCE) return known;
        if (after - before > TOLERANCE / 2 && attempt < MEASUREMENTS) continue;
        epoch_micros measured = floor_divide(real - after, LSCHED_MICROSECOND);
        known_origin = measured;
        changes++;
        return measured;
    }
}

struct moment wall_clock_read(lsched *pool) {
    epoch_micros origin = pool->virtual_clock ? pool->virtual_origin : real_origin();
    lsched_nanos now = pool_now(pool);
    return (struct moment){origin, origin + now / LSCHED_MICROSECOND, now};
}

lsched_nanos wall_clock_deadline(struct moment moment, epoch_micros time) {
    if (time <= moment.time) return moment.now;
    if (time == CIVIL_NEVER || time - moment.origin >= LSCHED_NEVER / LSCHED_MICROSECOND)
        return LSCHED_NEVER;
    return (time - moment.origin) * LSCHED_MICROSECOND;
}

uint64_t wall_clock_changes(void) {
    real_origin();
    return changes;
}

void wall_clock_set_virtual(lsched *pool, epoch_micros time) {
    pool->virtual_origin = time - pool_now(pool) / LSCHED_MICROSECOND;
    triggers_notice_clock(pool);
}

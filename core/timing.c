#include "timing.h"

#include "nanos.h"

lsched_nanos timing_jittered(lsched_nanos instant, lsched_nanos jitter, uint64_t salt) {
    if (jitter <= 0) return instant;
    uint64_t random = (uint64_t)instant ^ salt;
    for (int round = 0; round < 3; round++)
        random = (random ^ random >> 31) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    return nanos_after(instant, (lsched_nanos)((random >> 1) % (uint64_t)jitter));
}

void timing_set_slot(struct timing *timing, lsched_nanos slot, uint64_t salt) {
    timing->slot = slot;
    timing->start = timing_jittered(slot, timing->jitter, salt);
}

/* The last slot that is not after `instant`, or the current one. */
static lsched_nanos slot_by(const struct timing *timing, lsched_nanos instant) {
    if (instant <= timing->slot) return timing->slot;
    return instant - (instant - timing->slot) % timing->period;
}

void timing_skip(struct timing *timing, lsched_nanos now, uint64_t salt) {
    if (timing->slot >= now) return;
    lsched_nanos slot = slot_by(timing, now);
    timing_set_slot(timing, slot < now ? nanos_after(slot, timing->period) : slot, salt);
}

void timing_advance(struct timing *timing, lsched_nanos started, lsched_nanos now, uint64_t salt) {
    if (timing->kind == LSCHED_FIXED_DELAY) {
        timing_set_slot(timing, nanos_after(now, timing->period), salt);
        return;
    }
    /* Unless every run is to be made up, this one has stood for all that were due at its start. */
    if (timing->missed != LSCHED_MISSED_ALL) timing->slot = slot_by(timing, started);
    timing->slot = nanos_after(timing->slot, timing->period);
    if (timing->missed == LSCHED_MISSED_ONCE) timing->slot = slot_by(timing, now);
    timing_set_slot(timing, timing->slot, salt);
    if (timing->missed == LSCHED_MISSED_SKIP) timing_skip(timing, now, salt);
}

#include "core/pool/timing.h"

#include "core/base/nanos.h"
#include "core/pool/missed.h"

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

static struct slots slots_of(const struct timing *timing) {
    return (struct slots){timing->missed, LSCHED_SECOND, timing->jitter > 0 ? timing->jitter : 0,
                          .period = timing->period};
}

void timing_skip(struct timing *timing, lsched_nanos now, uint64_t salt) {
    struct slots slots = slots_of(timing);
    if (timing->period && timing->slot < now)
        timing_set_slot(timing, slots_pass(&slots, timing->slot, now - 1, NULL), salt);
}

uint64_t timing_advance(struct timing *timing, lsched_nanos now, uint64_t salt) {
    uint64_t missed = 0;
    lsched_nanos slot =
        nanos_after(timing->kind == LSCHED_FIXED_DELAY ? now : timing->slot, timing->period);
    if (timing->missed != LSCHED_MISSED_ALL) {
        struct slots slots = slots_of(timing);
        slot = missed_catch_up(&slots, slot, timing->began, now, &missed);
    }
    timing_set_slot(timing, slot, salt);
    return missed;
}

uint64_t timing_skip_late(struct timing *timing, lsched_nanos now, uint64_t salt) {
    struct slots slots = slots_of(timing);
    uint64_t missed = 0;
    /* A retry is late only by its own time. */
    lsched_nanos start = timing->start - slots.jitter;
    if (missed_skips(&slots, start > timing->slot ? start : timing->slot, now))
        timing_set_slot(timing, missed_catch_up(&slots, timing->slot, now, now, &missed), salt);
    return missed;
}

/* When a task's next run starts. Holds no lock and reads no clock.
 * A plain one-shot has no timing, which keeps it at 48 bytes; it gets one if it is paused. */
#ifndef CORE_POOL_TIMING_H
#define CORE_POOL_TIMING_H

#include "core/pool/trigger.h"

struct timing {
    enum lsched_kind kind;
    enum lsched_missed missed;
    lsched_nanos period, jitter;
    lsched_nanos slot;  /* the current or next run's place on the grid */
    lsched_nanos start; /* when that run may start: later than its slot for jitter or a retry */
    lsched_nanos began; /* the current or last run */
    bool paused;
    bool frozen;    /* no run starts, whatever else is asked; see task_freeze.h */
    bool slot_kept; /* the current run is not the one that `slot` stands for */
    bool triggered; /* a run is owed at once, paused or not */
    struct task_links links;
};

/* Adds a random part of `jitter`, which depends only on the instant and `salt`. */
lsched_nanos timing_jittered(lsched_nanos instant, lsched_nanos jitter, uint64_t salt);

void timing_set_slot(struct timing *timing, lsched_nanos slot, uint64_t salt);

/* After a run of a periodic task that has ended `now`. Returns how many runs it has missed. */
uint64_t timing_advance(struct timing *timing, lsched_nanos now, uint64_t salt);

/* If it is too late for the run that is due, moves on and returns how many runs that misses. */
uint64_t timing_skip_late(struct timing *timing, lsched_nanos now, uint64_t salt);

/* Moves a periodic task past the slots before `now`. */
void timing_skip(struct timing *timing, lsched_nanos now, uint64_t salt);

/* Whether timing_advance looks at `now`, which costs a reading of the clock. */
static inline bool timing_needs_end(const struct timing *timing) {
    return timing->kind == LSCHED_FIXED_DELAY || timing->missed != LSCHED_MISSED_ALL;
}

static inline bool timing_repeats(const struct timing *timing) {
    return timing && timing->kind != LSCHED_ONCE;
}

#endif

#include "core/pool/missed.h"

enum { STILL_ON_TIME_SECONDS = 60 };

/* A clock that is set from 1970 passes more of a calendar's slots than can be visited. */
enum { MOST_COUNTED = 2000 };

int64_t slots_next(const struct slots *slots, int64_t slot) {
    if (!slots->period) return slots->after(slots->calendar, slot);
    return slot > INT64_MAX - slots->period ? INT64_MAX : slot + slots->period;
}

static uint64_t count_on_calendar(const struct slots *slots, int64_t first, int64_t time) {
    uint64_t count = 0;
    int64_t slot = first;
    for (; slot <= time && count < MOST_COUNTED; count++) slot = slots_next(slots, slot);
    if (slot > time) return count;
    return 1 + (uint64_t)((double)(time - first) / ((double)(slot - first) / MOST_COUNTED));
}

int64_t slots_pass(const struct slots *slots, int64_t slot, int64_t time, uint64_t *passed) {
    if (slot > time) return slot;
    if (!slots->period) {
        if (passed) *passed += count_on_calendar(slots, slot, time);
        return slots_next(slots, time);
    }
    uint64_t gap = (uint64_t)time - (uint64_t)slot;
    if (passed) *passed += gap / (uint64_t)slots->period + 1;
    return slots_next(slots, time - (int64_t)(gap % (uint64_t)slots->period));
}

/* The last slot whose whole span of jitter has gone by. */
static int64_t less_jitter(const struct slots *slots, int64_t time) {
    return time < INT64_MIN / 2 + slots->jitter ? INT64_MIN / 2 : time - slots->jitter;
}

bool missed_skips(const struct slots *slots, int64_t slot, int64_t now) {
    if (slots->policy != LSCHED_MISSED_SKIP) return false;
    now = less_jitter(slots, now);
    return slot < now - STILL_ON_TIME_SECONDS * slots->second || slots_next(slots, slot) <= now;
}

int64_t missed_catch_up(const struct slots *slots, int64_t slot, int64_t started, int64_t now,
                        uint64_t *missed) {
    if (slots->policy == LSCHED_MISSED_ALL) return slot;
    /* One run stands for all that were due at its start. */
    int64_t served = slots->policy == LSCHED_MISSED_ONCE ? started : now - 1;
    return slots_pass(slots, slot, less_jitter(slots, served), missed);
}

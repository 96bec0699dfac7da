/* A ring of entries that arrived in order. Removing one from the middle leaves a gap, which has no
 * task; the first and the last are never gaps. */
#ifndef CORE_POOL_SORTED_RING_H
#define CORE_POOL_SORTED_RING_H

#include "core/pool/heap_entry.h"

/* Set in the `position` of a task in a lane. The other bits count appends, and may wrap. */
#define LANE_BIT (UINT32_C(1) << 31)

struct lane {
    struct entry *entries;
    uint32_t capacity; /* a power of two, or 0 */
    uint32_t first, span;
    uint32_t count;    /* `span` less the gaps */
    uint32_t refusals; /* for the lane's owner */
};

static inline bool lane_holds(const struct task *task) {
    return task->position & LANE_BIT;
}

static inline struct entry *lane_at(const struct lane *lane, uint32_t position) {
    return &lane->entries[position & (lane->capacity - 1)];
}

/* The lane must not be empty. */
static inline const struct entry *lane_last(const struct lane *lane) {
    return lane_at(lane, lane->first + lane->span - 1);
}

/* Makes room for `more` entries. False if out of memory; the lane then holds what it did. */
bool lane_reserve(struct lane *lane, uint32_t more);

/* There must be room, and the entry must not precede the last. */
static inline void lane_append(struct lane *lane, struct entry entry) {
    uint32_t position = lane->first + lane->span++;
    *lane_at(lane, position) = entry;
    entry.task->position = position | LANE_BIT;
    lane->count++;
}

void lane_remove(struct lane *lane, const struct task *task);

#endif

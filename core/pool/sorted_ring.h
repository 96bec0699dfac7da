/* A ring of entries that arrived in order. Removing one from the middle leaves a gap, which has no
 * task; the first and the last are never gaps. */
#ifndef CORE_POOL_SORTED_RING_H
#define CORE_POOL_SORTED_RING_H

#include "core/pool/heap_entry.h"

/* Set in the `position` of a task in a ring. The other bits count appends, and may wrap. */
#define RING_BIT (UINT32_C(1) << 31)

struct sorted_ring {
    struct heap_entry *entries;
    uint32_t capacity; /* a power of two, or 0 */
    uint32_t first, span;
    uint32_t count;    /* `span` less the gaps */
    uint32_t refusals; /* for the ring's owner */
};

static inline bool sorted_ring_holds(const struct task *task) {
    return task->position & RING_BIT;
}

static inline struct heap_entry *sorted_ring_at(const struct sorted_ring *ring, uint32_t position) {
    return &ring->entries[position & (ring->capacity - 1)];
}

/* The ring must not be empty. */
static inline const struct heap_entry *sorted_ring_last(const struct sorted_ring *ring) {
    return sorted_ring_at(ring, ring->first + ring->span - 1);
}

/* Makes room for `more` entries. False if out of memory; the ring then holds what it did. */
bool sorted_ring_reserve(struct sorted_ring *ring, uint32_t more);

/* There must be room, and the entry must not precede the last. */
static inline void sorted_ring_append(struct sorted_ring *ring, struct heap_entry entry) {
    uint32_t position = ring->first + ring->span++;
    *sorted_ring_at(ring, position) = entry;
    entry.task->position = position | RING_BIT;
    ring->count++;
}

void sorted_ring_remove(struct sorted_ring *ring, const struct task *task);

#endif

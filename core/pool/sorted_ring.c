#include "core/pool/sorted_ring.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 16, LOOK_AHEAD = 8 };

static void close_gaps(struct sorted_ring *ring) {
    uint32_t span = ring->span;
    ring->span = ring->count = 0;
    for (uint32_t i = 0; i < span; i++) {
        struct heap_entry entry = *sorted_ring_at(ring, ring->first + i);
        if (entry.task) sorted_ring_append(ring, entry);
    }
}

bool sorted_ring_reserve(struct sorted_ring *ring, uint32_t more) {
    if (ring->span + more <= ring->capacity) return true;
    if (ring->count < ring->span / 2) close_gaps(ring);
    struct sorted_ring grown = *ring;
    if (!grown.capacity) grown.capacity = FIRST_CAPACITY;
    while (grown.capacity < ring->span + more) grown.capacity *= 2;
    if (grown.capacity == ring->capacity) return true;
    if (!(grown.entries = malloc(grown.capacity * sizeof *grown.entries))) return false;
    for (uint32_t i = 0; i < ring->span; i++)
        *sorted_ring_at(&grown, ring->first + i) = *sorted_ring_at(ring, ring->first + i);
    free(ring->entries);
    *ring = grown;
    return true;
}

void sorted_ring_remove(struct sorted_ring *ring, const struct task *task) {
    sorted_ring_at(ring, task->position)->task = NULL;
    ring->count--;
    for (; ring->span > 0 && !sorted_ring_at(ring, ring->first)->task; ring->span--) ring->first++;
    while (ring->span > 0 && !sorted_ring_last(ring)->task) ring->span--;
    if (ring->span <= LOOK_AHEAD) return;
    const struct task *coming = sorted_ring_at(ring, ring->first + LOOK_AHEAD)->task;
    if (coming) task_prefetch(coming);
}

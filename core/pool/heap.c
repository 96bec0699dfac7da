#include "core/pool/heap.h"

#include "core/base/nanos.h"

#include <stdlib.h>

/* After this many entries have come too early for the ring, its last gives way. Otherwise one far
 * deadline would close it for good. */
enum { MAX_REFUSALS = 16 };

/* ---- The tree ---- */

static inline void put(struct heap_entry *entries, size_t position, struct heap_entry entry) {
    entries[position] = entry;
    entry.task->position = (uint32_t)position;
}

static inline void sift_up(struct heap_entry *entries, size_t hole, struct heap_entry entry) {
    while (hole > 0) {
        size_t parent = (hole - 1) / HEAP_ARITY;
        if (!entry_precedes(&entry, &entries[parent])) break;
        put(entries, hole, entries[parent]);
        hole = parent;
    }
    put(entries, hole, entry);
}

static size_t first_of(const struct heap_entry *entries, size_t first, size_t end) {
    for (size_t sibling = first + 1; sibling < end; sibling++)
        if (entry_precedes(&entries[sibling], &entries[first])) first = sibling;
    return first;
}

/* A tournament in arithmetic, because the winner is as good as random to a branch predictor. */
static inline size_t first_of_four(const struct heap_entry *entries, size_t first) {
    lsched_nanos a = entries[first].due, b = entries[first + 1].due;
    lsched_nanos c = entries[first + 2].due, d = entries[first + 3].due;
    lsched_nanos left = nanos_min(a, b), right = nanos_min(c, d);
    if (__builtin_expect(a == b || c == d || left == right, 0))
        return first_of(entries, first, first + 4);
    size_t left_winner = b < a, right_winner = 2 + (d < c);
    return first + left_winner + ((right_winner - left_winner) & -(size_t)(right < left));
}

static inline size_t first_of_eight(const struct heap_entry *entries, size_t first) {
    size_t left = first_of_four(entries, first), right = first_of_four(entries, first + 4);
    return left + ((right - left) & -(size_t)entry_precedes(&entries[right], &entries[left]));
}

/* The last entry nearly always belongs at the bottom, so the hole sinks there unchecked. */
static void remove_from_tree(struct heap *heap, const struct task *task) {
    struct heap_entry *entries = heap->entries;
    size_t hole = task->position, count = --heap->count;
    if (hole == count) return;
    for (size_t child; (child = hole * HEAP_ARITY + 1) < count; hole = child) {
        child = child + HEAP_ARITY <= count ? first_of_eight(entries, child)
                                            : first_of(entries, child, count);
        put(entries, hole, entries[child]);
    }
    sift_up(entries, hole, entries[count]);
}

/* ---- Both parts ---- */

bool heap_reserve(struct heap *heap, uint32_t count) {
    if (count <= heap->capacity) return true;
    uint32_t capacity = count + count / 2 + 16;
    struct heap_entry *entries = realloc(heap->entries, capacity * sizeof *entries);
    if (!entries) return false;
    heap->entries = entries;
    heap->capacity = capacity;
    return true;
}

void heap_push(struct heap *heap, struct task *task, lsched_nanos due) {
    struct heap_entry entry = {due, task};
    struct sorted_ring *ring = &heap->ring;
    if (ring->count == 0 || entry_precedes(sorted_ring_last(ring), &entry)) {
        if (sorted_ring_reserve(ring, 1)) {
            sorted_ring_append(ring, entry);
            return;
        }
    } else if (++ring->refusals % MAX_REFUSALS == 0) {
        struct heap_entry last = *sorted_ring_last(ring);
        sorted_ring_remove(ring, last.task);
        sift_up(heap->entries, heap->count++, last);
    }
    sift_up(heap->entries, heap->count++, entry);
}

void heap_remove(struct heap *heap, const struct task *task) {
    if (sorted_ring_holds(task))
        sorted_ring_remove(&heap->ring, task);
    else
        remove_from_tree(heap, task);
}

void heap_sort(struct heap *heap) {
    struct sorted_ring *ring = &heap->ring;
    if (heap->count == 0) return;
    for (uint32_t i = 0; i < ring->span; i++)
        if (sorted_ring_at(ring, ring->first + i)->task)
            heap->entries[heap->count++] = *sorted_ring_at(ring, ring->first + i);
    ring->first = ring->span = ring->count = 0;

    bool fits = sorted_ring_reserve(ring, heap->count);
    entries_sort(heap->entries, heap->count, fits ? ring->entries : NULL);
    for (uint32_t i = 0; i < heap->count; i++) {
        if (fits)
            sorted_ring_append(ring, heap->entries[i]);
        else
            put(heap->entries, i, heap->entries[i]);
    }
    if (fits) heap->count = 0;
}

void heap_free(struct heap *heap) {
    free(heap->entries);
    free(heap->ring.entries);
}

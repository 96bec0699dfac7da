/* Deadline order for waiting tasks. Holds no lock and reads no clock.
 *
 * Tasks often arrive in order: the timeouts of requests, or the next runs of tasks with one period.
 * Those queue in the ring, where each step takes constant time, and the rest go in an 8-ary tree.
 *
 * Invariant: no entry of the tree comes before its parent, nor one of the ring before the one ahead
 * of it. Ties keep the order of scheduling, and each task's `position` finds its entry. */
#ifndef CORE_POOL_HEAP_H
#define CORE_POOL_HEAP_H

#include "core/pool/sorted_ring.h"

enum { HEAP_ARITY = 8 };

struct heap {
    struct heap_entry *entries; /* the tree */
    uint32_t count, capacity;
    struct sorted_ring ring;
};

/* Makes room for `count` entries in all, so that heap_push cannot fail. False if out of memory;
 * the heap is unchanged. */
bool heap_reserve(struct heap *heap, uint32_t count);
void heap_push(struct heap *heap, struct task *task, lsched_nanos due);
void heap_remove(struct heap *heap, const struct task *task);
void heap_free(struct heap *heap);

/* Puts every entry in order for heap_at, and in the ring if there is memory. */
void heap_sort(struct heap *heap);

/* Sorts if the tree is large and overdue, since each removal from it would miss the cache. */
static inline void heap_sort_backlog(struct heap *heap, lsched_nanos now) {
    enum { LARGE = 16384 };
    if (heap->count >= LARGE && heap->count >= heap->ring.count &&
        heap->entries[heap->count - 1].due <= now)
        heap_sort(heap);
}

/* NULL if the heap is empty. */
static inline const struct heap_entry *heap_first(const struct heap *heap) {
    if (heap->ring.count == 0) return heap->count ? heap->entries : NULL;
    const struct heap_entry *head = sorted_ring_at(&heap->ring, heap->ring.first);
    return heap->count && entry_precedes(heap->entries, head) ? heap->entries : head;
}

static inline lsched_nanos heap_earliest(const struct heap *heap) {
    lsched_nanos tree = heap->count ? heap->entries[0].due : LSCHED_NEVER;
    lsched_nanos ring =
        heap->ring.count ? sorted_ring_at(&heap->ring, heap->ring.first)->due : tree;
    return ring < tree ? ring : tree;
}

static inline lsched_nanos heap_due(const struct heap *heap, const struct task *task) {
    return sorted_ring_holds(task) ? sorted_ring_at(&heap->ring, task->position)->due
                                   : heap->entries[task->position].due;
}

/* Every entry is at an index below heap_span, where there may also be gaps, which have no task. */
static inline uint32_t heap_span(const struct heap *heap) {
    return heap->ring.span + heap->count;
}

static inline const struct heap_entry *heap_at(const struct heap *heap, uint32_t index) {
    return index < heap->ring.span ? sorted_ring_at(&heap->ring, heap->ring.first + index)
                                   : &heap->entries[index - heap->ring.span];
}

#endif

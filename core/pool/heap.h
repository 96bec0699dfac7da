/* Deadline order for waiting tasks. Holds no lock and reads no clock.
 *
 * Tasks often arrive in order: the timeouts of requests, or the next runs of tasks with one period.
 * Those queue in the lane, where each step takes constant time, and the rest go in a 8-ary tree.
 *
 * Invariant: no entry of the tree comes before its parent, nor one of the lane before the one ahead
 * of it. Ties keep the order of scheduling, and each task's `position` finds its entry. */
#ifndef CORE_POOL_HEAP_H
#define CORE_POOL_HEAP_H

#include "core/pool/sorted_ring.h"

enum { HEAP_ARITY = 8 };

struct heap {
    struct entry *entries; /* the tree */
    uint32_t count, capacity;
    struct lane lane;
};

/* Makes room for `count` entries in all, so that heap_push cannot fail. False if out of memory;
 * the heap is unchanged. */
bool heap_reserve(struct heap *heap, uint32_t count);
void heap_push(struct heap *heap, struct task *task, lsched_nanos due);
void heap_remove(struct heap *heap, const struct task *task);
void heap_free(struct heap *heap);

/* Puts every entry in order for heap_at, and in the lane if there is memory. */
void heap_sort(struct heap *heap);

/* Sorts if the tree is large and overdue, since each removal from it would miss the cache. */
static inline void heap_sort_backlog(struct heap *heap, lsched_nanos now) {
    enum { LARGE = 16384 };
    if (heap->count >= LARGE && heap->count >= heap->lane.count &&
        heap->entries[heap->count - 1].due <= now)
        heap_sort(heap);
}

/* NULL if the heap is empty. */
static inline const struct entry *heap_first(const struct heap *heap) {
    if (heap->lane.count == 0) return heap->count ? heap->entries : NULL;
    const struct entry *head = lane_at(&heap->lane, heap->lane.first);
    return heap->count && entry_precedes(heap->entries, head) ? heap->entries : head;
}

static inline lsched_nanos heap_earliest(const struct heap *heap) {
    lsched_nanos tree = heap->count ? heap->entries[0].due : LSCHED_NEVER;
    lsched_nanos lane = heap->lane.count ? lane_at(&heap->lane, heap->lane.first)->due : tree;
    return lane < tree ? lane : tree;
}

static inline lsched_nanos heap_due(const struct heap *heap, const struct task *task) {
    return lane_holds(task) ? lane_at(&heap->lane, task->position)->due
                            : heap->entries[task->position].due;
}

/* Every entry is at an index below heap_span, where there may also be gaps, which have no task. */
static inline uint32_t heap_span(const struct heap *heap) {
    return heap->lane.span + heap->count;
}

static inline const struct entry *heap_at(const struct heap *heap, uint32_t index) {
    return index < heap->lane.span ? lane_at(&heap->lane, heap->lane.first + index)
                                   : &heap->entries[index - heap->lane.span];
}

#endif

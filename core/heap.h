/* Deadline order for waiting tasks. Holds no lock and reads no clock.
 * Invariant: no entry comes before its parent, ties keep the order of scheduling, and each
 * task's `position` is the index of its entry. */
#ifndef LSCHED_HEAP_H
#define LSCHED_HEAP_H

#include "task.h"

enum { HEAP_ARITY = 4 };

struct heap_entry {
    lsched_nanos due;
    struct task *task;
};

struct heap {
    struct heap_entry *entries;
    uint32_t count, capacity;
};

/* Makes room for `count` entries in all, so that heap_push cannot fail. False if out of memory;
 * the heap is unchanged. */
bool heap_reserve(struct heap *heap, uint32_t count);
void heap_push(struct heap *heap, struct task *task, lsched_nanos due);
void heap_remove(struct heap *heap, const struct task *task);
void heap_free(struct heap *heap);

static inline lsched_nanos heap_earliest(const struct heap *heap) {
    return heap->count ? heap->entries[0].due : LSCHED_NEVER;
}

static inline lsched_nanos heap_due(const struct heap *heap, const struct task *task) {
    return heap->entries[task->position].due;
}

#endif

#include "heap.h"

#include "nanos.h"

#include <stdlib.h>

static inline bool before(const struct heap_entry *a, const struct heap_entry *b) {
    /* Serial numbers wrap, so they are compared by their distance. */
    if (__builtin_expect(a->due == b->due, 0))
        return (int64_t)(task_id(a->task) - task_id(b->task)) < 0;
    return a->due < b->due;
}

static inline void put(struct heap_entry *entries, size_t position, struct heap_entry entry) {
    entries[position] = entry;
    entry.task->position = (uint32_t)position;
}

static inline void sift_up(struct heap_entry *entries, size_t hole, struct heap_entry entry) {
    while (hole > 0) {
        size_t parent = (hole - 1) / HEAP_ARITY;
        if (!before(&entry, &entries[parent])) break;
        put(entries, hole, entries[parent]);
        hole = parent;
    }
    put(entries, hole, entry);
}

static size_t first_of(const struct heap_entry *entries, size_t first, size_t end) {
    for (size_t sibling = first + 1; sibling < end; sibling++)
        if (before(&entries[sibling], &entries[first])) first = sibling;
    return first;
}

/* A tournament in arithmetic, because the winner is as good as random to a branch predictor. */
static inline size_t first_of_four(const struct heap_entry *entries, size_t first) {
    lsched_nanos a = entries[first].due, b = entries[first + 1].due;
    lsched_nanos c = entries[first + 2].due, d = entries[first + 3].due;
    lsched_nanos left = nanos_min(a, b), right = nanos_min(c, d);
    if (__builtin_expect(a == b || c == d || left == right, 0))
        return first_of(entries, first, first + HEAP_ARITY);
    size_t left_winner = b < a, right_winner = 2 + (d < c);
    return first + left_winner + ((right_winner - left_winner) & -(size_t)(right < left));
}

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
    sift_up(heap->entries, heap->count++, (struct heap_entry){due, task});
}

/* The last entry nearly always belongs at the bottom, so the hole sinks there unchecked. */
void heap_remove(struct heap *heap, const struct task *task) {
    struct heap_entry *entries = heap->entries;
    size_t hole = task->position, count = --heap->count;
    if (hole == count) return;
    for (size_t child; (child = hole * HEAP_ARITY + 1) < count; hole = child) {
        child = child + HEAP_ARITY <= count ? first_of_four(entries, child)
                                            : first_of(entries, child, count);
        put(entries, hole, entries[child]);
    }
    sift_up(entries, hole, entries[count]);
}

void heap_free(struct heap *heap) {
    free(heap->entries);
}

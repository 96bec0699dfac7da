/* A task's place in deadline order. */
#ifndef CORE_POOL_HEAP_ENTRY_H
#define CORE_POOL_HEAP_ENTRY_H

#include "core/pool/task.h"

struct heap_entry {
    lsched_nanos due;
    struct task *task;
};

static inline bool entry_precedes(const struct heap_entry *a, const struct heap_entry *b) {
    /* Serial numbers wrap, so they are compared by their distance. */
    if (__builtin_expect(a->due == b->due, 0))
        return (int64_t)(task_id(a->task) - task_id(b->task)) < 0;
    return a->due < b->due;
}

/* Several times quicker with `scratch`, which is as large as `entries`, or NULL. */
void entries_sort(struct heap_entry *entries, uint32_t count, struct heap_entry *scratch);

#endif

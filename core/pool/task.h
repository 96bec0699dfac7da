/* A task's record. Everything but `id` and `queue` is guarded by the lock of the queue it is in. */
#ifndef CORE_POOL_TASK_H
#define CORE_POOL_TASK_H

#include "core/pool/timing.h"

#include <stdatomic.h>

/* An id is a serial number above a slot index. The serial number is both the slot's generation
 * and the order among equal deadlines. */
enum { TASK_INDEX_BITS = 28 };

enum task_state { TASK_WAITING, TASK_RUNNING, TASK_SUSPENDED };

struct task {
    _Atomic lsched_id id; /* 0 while the slot is free */
    uint32_t position;    /* in the heap; in a free slot, the slot's index */
    _Atomic uint16_t queue;
    uint8_t state;
    bool cancelled : 1;
    bool woken : 1;
    bool was_triggered : 1; /* the call in progress, in case it is deferred */
    bool chore : 1;
    bool awaited : 1;      /* by lsched_wait */
    bool has_callback : 1; /* its data is a struct callback */
    lsched_fn *fn;
    void *data;
    lsched_release_fn *release;
    struct timing *timing;
};

static inline struct trigger *task_trigger(const struct task *task) {
    return task->timing ? task->timing->links.trigger : NULL;
}

/* As the application gave it. */
static inline void *task_data(const struct task *task) {
    return task->has_callback ? *(void **)task->data : task->data;
}

static inline lsched_id task_id(const struct task *task) {
    return atomic_load_explicit(&task->id, memory_order_relaxed);
}

/* Asks for the right to write a task that another core may have written last. */
static inline void task_prefetch(const struct task *task) {
#ifdef __x86_64__
    __asm__("prefetchw %0; prefetchw %1" : : "m"(task->id), "m"(task->timing));
#else
    __builtin_prefetch(&task->id, 1);
    __builtin_prefetch(&task->timing, 1);
#endif
}

static inline uint32_t task_index(lsched_id id) {
    return (uint32_t)(id & ((1U << TASK_INDEX_BITS) - 1));
}

#endif

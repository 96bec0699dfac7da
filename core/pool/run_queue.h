/* The tasks of one place, and the state machine that they follow:
 *
 *     admit -> WAITING --begin--> RUNNING --finish--> WAITING, SUSPENDED or ended
 *                                    ^----begin---- SUSPENDED
 *
 * The caller holds `lock` and supplies the time. A running task is out of the heap but stays a
 * member, and the heap has room for every member, so finishing a run cannot fail. */
#ifndef CORE_POOL_RUN_QUEUE_H
#define CORE_POOL_RUN_QUEUE_H

#include "core/base/histogram.h"
#include "core/base/spinlock.h"
#include "core/pool/heap.h"
#include "core/pool/slab.h"

enum { CACHE_LINE = 64 };

struct run_queue {
    /* Read without the lock, so they have a cache line to themselves. */
    _Alignas(CACHE_LINE) _Atomic lsched_nanos earliest;
    uint16_t index;

    _Alignas(CACHE_LINE) struct spinlock lock;
    struct heap heap;
    _Atomic uint32_t members;
    _Atomic uint64_t vacated; /* tasks that have ended here, and chores that were admitted */

    /* Signed, because a task may be counted in by one queue and out by another. */
    int64_t pending, active;
    uint64_t completed, failed, interrupted, missed, cancelled;
    struct slab_cache slots;
    struct histogram lateness;
};

/* What is left to do for an ended task once the lock is released. */
struct ended_task {
    lsched_release_fn *release;
    void *data;
    struct timing *timing;
};

void run_queue_init(struct run_queue *queue, uint16_t index);
void run_queue_free(struct run_queue *queue);

/* NULL if out of memory. The task owns `timing` once admitted. */
struct task *run_queue_admit(struct run_queue *queue, struct slab *slab,
                             const struct lsched_task *spec, struct timing *timing, uint64_t serial,
                             lsched_nanos due);

/* Takes the first task if it is due by `now`, and describes its run. */
struct task *run_queue_begin(struct run_queue *queue, lsched_nanos now, struct lsched_run *run);

/* Records a run. True if the task waits again; if not, the caller must
 * end it. `now` may be the start of the run unless timing_needs_end. */
bool run_queue_finish(struct run_queue *queue, struct task *task, const struct lsched_run *run,
                      lsched_nanos now);

/* True if the task was waiting, in which case the caller must end it. */
bool run_queue_cancel(struct run_queue *queue, struct task *task);

/* After a change to a task's timing: moves it, if it is waiting, to where that now puts it. */
void run_queue_retime(struct run_queue *queue, struct task *task, lsched_nanos now);

void run_queue_count_missed(struct run_queue *queue, const struct task *task, uint64_t missed);

/* The waiting task that comes first, chores apart; or NULL. */
struct task *run_queue_first_waiting(const struct run_queue *queue);

/* Lists the data of waiting tasks, chores apart, in deadline order. Returns how many. */
size_t run_queue_list(struct run_queue *queue, void **data, size_t capacity);

void run_queue_wake(struct run_queue *queue, struct task *task, lsched_nanos now);

/* Needs both locks. False if out of memory. */
bool run_queue_transfer(struct run_queue *from, struct run_queue *to, struct task *task);

/* Needs both locks. Transfers up to `limit` tasks that are due by `now`, earliest first, and as
 * many of those that are cheapest to take and are due by `horizon`. */
void run_queue_transfer_batch(struct run_queue *from, struct run_queue *to, uint32_t limit,
                              lsched_nanos now, lsched_nanos horizon);

struct ended_task run_queue_end(struct run_queue *queue, struct slab *slab, struct task *task);

/* Makes the heap's earliest deadline visible to other threads; true if it became earlier. */
static inline bool run_queue_publish(struct run_queue *queue) {
    lsched_nanos now = heap_earliest(&queue->heap);
    lsched_nanos before = atomic_load_explicit(&queue->earliest, memory_order_relaxed);
    if (now < before)
        atomic_store(&queue->earliest, now);
    else if (now > before)
        atomic_store_explicit(&queue->earliest, now, memory_order_relaxed);
    return now < before;
}

static inline uint32_t run_queue_members(const struct run_queue *queue) {
    return atomic_load_explicit(&queue->members, memory_order_relaxed);
}

#endif

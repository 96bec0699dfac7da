#include "core/pool/run_queue.h"

#include "core/base/nanos.h"

enum { LOOK_AHEAD = 16 };

void run_queue_init(struct run_queue *queue, uint16_t index) {
    *queue = (struct run_queue){.earliest = LSCHED_NEVER, .index = index};
}

void run_queue_free(struct run_queue *queue) {
    heap_free(&queue->heap);
}

static void set_members(struct run_queue *queue, uint32_t members) {
    atomic_store_explicit(&queue->members, members, memory_order_relaxed);
}

static void count_vacated(struct run_queue *queue) {
    uint64_t vacated = atomic_load_explicit(&queue->vacated, memory_order_relaxed);
    atomic_store_explicit(&queue->vacated, vacated + 1, memory_order_release);
}

static void enqueue(struct run_queue *queue, struct task *task, enum task_state state,
                    lsched_nanos due) {
    task->state = (uint8_t)state;
    heap_push(&queue->heap, task, due);
    if (state == TASK_WAITING) queue->pending += !task->chore;
}

struct task *run_queue_admit(struct run_queue *queue, struct slab *slab,
                             const struct lsched_task *spec, struct timing *timing, uint64_t serial,
                             lsched_nanos due) {
    if (!heap_reserve(&queue->heap, run_queue_members(queue) + 1)) return NULL;
    struct task *task = slab_take(slab, &queue->slots);
    if (!task) return NULL;

    task->cancelled = task->woken = task->awaited = false;
    task->chore = spec->chore;
    task->has_callback = spec->timeout != 0;
    if (task->chore) count_vacated(queue);
    task->fn = spec->fn;
    task->data = spec->data;
    task->release = spec->release;
    task->timing = timing;
    atomic_store_explicit(&task->queue, queue->index, memory_order_release);
    lsched_id id = serial << TASK_INDEX_BITS | task->position;
    atomic_store_explicit(&task->id, id, memory_order_release);
    set_members(queue, run_queue_members(queue) + 1);
    if (task_trigger(task)) task_trigger(task)->id = id;
    if (timing) timing_set_slot(timing, due, id);
    enqueue(queue, task, TASK_WAITING,
            timing ? timing->start : timing_jittered(due, spec->jitter, id));
    return task;
}

static lsched_nanos next_start(const struct timing *timing, lsched_nanos now) {
    if (timing->frozen) return LSCHED_NEVER;
    if (timing->triggered) return timing->paused ? now : nanos_min(now, timing->start);
    return timing->paused ? LSCHED_NEVER : timing->start;
}

static void move_to(struct run_queue *queue, struct task *task, lsched_nanos due) {
    heap_remove(&queue->heap, task);
    heap_push(&queue->heap, task, due);
}

void run_queue_retime(struct run_queue *queue, struct task *task, lsched_nanos now) {
    if (task->state == TASK_WAITING) move_to(queue, task, next_start(task->timing, now));
}

void run_queue_count_missed(struct run_queue *queue, const struct task *task, uint64_t missed) {
    if (!missed) return;
    queue->missed += missed;
    if (task->timing->links.count_missed) task->timing->links.count_missed(task->data, missed);
}

/* False if the run is skipped, and the task waits for a later slot. */
static bool begin_timed(struct run_queue *queue, struct task *task, lsched_nanos due,
                        lsched_nanos now) {
    struct timing *timing = task->timing;
    if (timing->triggered) {
        timing->slot_kept =
            timing->kind == LSCHED_FIXED_RATE && (timing->paused || timing->start > due);
        timing->triggered = false;
        task->was_triggered = true;
    } else if (timing->missed == LSCHED_MISSED_SKIP) {
        uint64_t missed = timing_skip_late(timing, now, task_id(task));
        run_queue_count_missed(queue, task, missed);
        if (missed) run_queue_retime(queue, task, now);
        return !missed;
    }
    return true;
}

/* A coming task's memory arrives while others run. A prefetch of a bad address does nothing, and
 * GCC drops a call that does nothing else unless it is inlined. */
static inline __attribute__((always_inline)) void prefetch_run(const struct task *task) {
    uintptr_t timing = (uintptr_t)task->timing, data = (uintptr_t)task->data;
    if (timing) {
        __builtin_prefetch((void *)timing);
        __builtin_prefetch((void *)(timing + sizeof *task->timing - 1));
    }
    if (!data) return;
    __builtin_prefetch((void *)data);
    __builtin_prefetch((void *)(data + CACHE_LINE));
    __builtin_prefetch((void *)(data + CACHE_LINE + CACHE_LINE));
}

struct task *run_queue_begin(struct run_queue *queue, lsched_nanos now, struct lsched_run *run) {
    heap_sort_backlog(&queue->heap, now);
    const struct heap_entry *first = heap_first(&queue->heap);
    if (!first || first->due > now || first->due == LSCHED_NEVER) return NULL;
    lsched_nanos due = first->due;
    struct task *task = first->task;
    bool resumed = task->state == TASK_SUSPENDED;
    task->woken = task->was_triggered = false;
    if (!resumed && task->timing && !begin_timed(queue, task, due, now)) return NULL;
    heap_remove(&queue->heap, task);
    if ((first = heap_first(&queue->heap)) && first->due <= now) prefetch_run(first->task);

    *run = (struct lsched_run){.id = task_id(task), .due = due, .started = now, .resumed = resumed};
    run->triggered = task->was_triggered;
    if (!resumed && !task->chore) {
        queue->pending--;
        queue->active++;
    }
    task->state = TASK_RUNNING;
    return task;
}

static void count_run(struct run_queue *queue, const struct lsched_run *run) {
    bool failed = run->outcome == LSCHED_FAILED || run->outcome == LSCHED_RETRY;
    if (!run->resumed && run->outcome != LSCHED_DEFERRED)
        histogram_add(&queue->lateness, run->started - run->due);
    queue->active -= run->outcome != LSCHED_SUSPENDED;
    queue->completed += run->outcome != LSCHED_SUSPENDED && run->outcome != LSCHED_DEFERRED;
    queue->failed += failed;
    queue->interrupted += run->outcome == LSCHED_INTERRUPTED;
}

/* When a task whose run is over, or was deferred, is due again. */
static lsched_nanos rearm(struct run_queue *queue, struct task *task, const struct lsched_run *run,
                          lsched_nanos now) {
    struct timing *timing = task->timing;
    if (!timing) return run->outcome == LSCHED_RETRY ? run->resume_at : run->due;
    if (run->outcome == LSCHED_RETRY) {
        timing->start = run->resume_at;
        return next_start(timing, now);
    }
    if (run->outcome == LSCHED_DEFERRED) {
        timing->triggered |= task->was_triggered;
        now = run->due;
    } else if (timing->slot_kept) {
        timing_set_slot(timing, timing->slot, run->id);
    } else {
        run_queue_count_missed(queue, task, timing_advance(timing, now, run->id));
    }
    timing->slot_kept = false;
    return next_start(timing, now);
}

bool run_queue_finish(struct run_queue *queue, struct task *task, const struct lsched_run *run,
                      lsched_nanos now) {
    if (!task->chore) count_run(queue, run);
    if (task->timing && !run->resumed) task->timing->began = run->started;
    if (run->outcome == LSCHED_SUSPENDED) {
        enqueue(queue, task, TASK_SUSPENDED, task->woken ? run->started : run->resume_at);
        return true;
    }
    bool over = run->outcome != LSCHED_RETRY && run->outcome != LSCHED_DEFERRED;
    bool last = run->last && run->outcome != LSCHED_RETRY;
    if (task->cancelled || last || (over && !timing_repeats(task->timing))) return false;
    enqueue(queue, task, TASK_WAITING, rearm(queue, task, run, now));
    return true;
}

static bool is_plainly_waiting(const struct heap_entry *entry) {
    return entry->task && entry->task->state == TASK_WAITING && !entry->task->chore;
}

struct task *run_queue_first_waiting(const struct run_queue *queue) {
    const struct heap_entry *first = heap_first(&queue->heap);
    if (!first || is_plainly_waiting(first)) return first ? first->task : NULL;
    first = NULL;
    for (uint32_t i = 0; i < heap_span(&queue->heap); i++) {
        const struct heap_entry *entry = heap_at(&queue->heap, i);
        if (is_plainly_waiting(entry) && (!first || entry->due < first->due)) first = entry;
    }
    return first ? first->task : NULL;
}

size_t run_queue_list(struct run_queue *queue, void **data, size_t capacity) {
    const struct heap *heap = &queue->heap;
    heap_sort(&queue->heap);
    size_t count = 0;
    for (uint32_t i = 0; i < heap_span(heap) && count < capacity; i++) {
        if (i + LOOK_AHEAD < heap_span(heap))
            __builtin_prefetch(heap_at(heap, i + LOOK_AHEAD)->task);
        if (is_plainly_waiting(heap_at(heap, i))) data[count++] = task_data(heap_at(heap, i)->task);
    }
    return count;
}

bool run_queue_cancel(struct run_queue *queue, struct task *task) {
    task->cancelled = true;
    queue->cancelled += !task->chore;
    return task->state == TASK_WAITING;
}

void run_queue_wake(struct run_queue *queue, struct task *task, lsched_nanos now) {
    if (task->state == TASK_RUNNING) task->woken = true;
    if (task->state == TASK_SUSPENDED && heap_due(&queue->heap, task) > now)
        move_to(queue, task, now);
}

bool run_queue_transfer(struct run_queue *from, struct run_queue *to, struct task *task) {
    if (!heap_reserve(&to->heap, run_queue_members(to) + 1)) return false;
    if (task->state != TASK_RUNNING) {
        lsched_nanos due = heap_due(&from->heap, task);
        heap_remove(&from->heap, task);
        heap_push(&to->heap, task, due);
    }
    set_members(from, run_queue_members(from) - 1);
    set_members(to, run_queue_members(to) + 1);
    atomic_store_explicit(&task->queue, to->index, memory_order_release);
    return true;
}

void run_queue_transfer_batch(struct run_queue *from, struct run_queue *to, uint32_t limit,
                              lsched_nanos now, lsched_nanos horizon) {
    const struct heap *heap = &from->heap;
    heap_sort_backlog(&from->heap, now);
    for (uint32_t n = 1; horizon > now && n <= limit && n <= heap->count; n++)
        task_prefetch(heap->entries[heap->count - n].task);
    for (uint32_t n = 0; n < limit && heap_earliest(heap) <= now; n++) {
        struct task *task = heap_first(heap)->task;
        if (!run_queue_transfer(from, to, task)) return;
        prefetch_run(task);
    }
    for (uint32_t n = 0; n < limit && heap->count && heap->entries[heap->count - 1].due <= horizon;
         n++)
        if (!run_queue_transfer(from, to, heap->entries[heap->count - 1].task)) return;
}

struct ended_task run_queue_end(struct run_queue *queue, struct slab *slab, struct task *task) {
    struct ended_task ended = {task->release, task->data, task->timing};
    if (task->state != TASK_RUNNING) heap_remove(&queue->heap, task);
    if (task->state == TASK_WAITING) queue->pending -= !task->chore;
    set_members(queue, run_queue_members(queue) - 1);
    if (!task->chore) count_vacated(queue);
    slab_give(slab, &queue->slots, task);
    return ended;
}

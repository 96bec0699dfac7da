#include "queue.h"

#include "nanos.h"

void queue_init(struct queue *queue, uint16_t index) {
    *queue = (struct queue){.earliest = LSCHED_NEVER, .index = index};
}

void queue_free(struct queue *queue) {
    heap_free(&queue->heap);
}

static void set_members(struct queue *queue, uint32_t members) {
    atomic_store_explicit(&queue->members, members, memory_order_relaxed);
}

static void enqueue(struct queue *queue, struct task *task, enum task_state state,
                    lsched_nanos due) {
    task->state = (uint8_t)state;
    heap_push(&queue->heap, task, due);
    if (state == TASK_WAITING) queue->pending += !task->chore;
}

struct task *queue_admit(struct queue *queue, struct slab *slab, const struct lsched_task *spec,
                         struct recurrence *recurrence, uint64_t serial, lsched_nanos due) {
    if (!heap_reserve(&queue->heap, queue_members(queue) + 1)) return NULL;
    struct task *task = slab_take(slab, &queue->slots);
    if (!task) return NULL;

    task->cancelled = task->woken = false;
    task->chore = spec->chore;
    task->fn = spec->fn;
    task->data = spec->data;
    task->release = spec->release;
    task->recurrence = recurrence;
    if (recurrence) recurrence->due = due;
    atomic_store_explicit(&task->queue, queue->index, memory_order_release);
    lsched_id id = serial << TASK_INDEX_BITS | task->position;
    atomic_store_explicit(&task->id, id, memory_order_release);
    set_members(queue, queue_members(queue) + 1);
    enqueue(queue, task, TASK_WAITING, due);
    return task;
}

struct task *queue_begin(struct queue *queue, lsched_nanos now, struct lsched_run *run) {
    lsched_nanos due = heap_earliest(&queue->heap);
    if (due > now || due == LSCHED_NEVER) return NULL;
    struct task *task = queue->heap.entries[0].task;
    heap_remove(&queue->heap, task);

    *run = (struct lsched_run){
        .id = task_id(task), .due = due, .started = now, .resumed = task->state == TASK_SUSPENDED};
    if (!run->resumed && !task->chore) {
        queue->pending--;
        queue->active++;
    }
    task->state = TASK_RUNNING;
    task->woken = false;
    return task;
}

static lsched_nanos next_due(struct recurrence *recurrence, lsched_nanos now) {
    lsched_nanos from = recurrence->kind == LSCHED_FIXED_RATE ? recurrence->due : now;
    return recurrence->due = nanos_after(from, recurrence->period);
}

static void count_run(struct queue *queue, const struct lsched_run *run) {
    if (!run->resumed && run->outcome != LSCHED_DEFERRED)
        histogram_add(&queue->lateness, run->started - run->due);
    queue->active -= run->outcome != LSCHED_SUSPENDED;
    queue->completed += run->outcome == LSCHED_COMPLETED || run->outcome == LSCHED_FAILED;
    queue->failed += run->outcome == LSCHED_FAILED;
}

bool queue_finish(struct queue *queue, struct task *task, const struct lsched_run *run,
                  lsched_nanos now) {
    if (!task->chore) count_run(queue, run);
    if (run->outcome == LSCHED_SUSPENDED) {
        enqueue(queue, task, TASK_SUSPENDED, task->woken ? run->started : run->resume_at);
        return true;
    }
    if (task->cancelled) return false;
    if (run->outcome == LSCHED_DEFERRED) {
        enqueue(queue, task, TASK_WAITING, run->due);
        return true;
    }
    if (run->last || !task->recurrence) return false;
    enqueue(queue, task, TASK_WAITING, next_due(task->recurrence, now));
    return true;
}

bool queue_cancel(struct queue *queue, struct task *task) {
    task->cancelled = true;
    queue->cancelled += !task->chore;
    return task->state == TASK_WAITING;
}

void queue_wake(struct queue *queue, struct task *task, lsched_nanos now) {
    if (task->state == TASK_RUNNING) task->woken = true;
    if (task->state != TASK_SUSPENDED || heap_due(&queue->heap, task) <= now) return;
    heap_remove(&queue->heap, task);
    heap_push(&queue->heap, task, now);
}

bool queue_transfer(struct queue *from, struct queue *to, struct task *task) {
    if (!heap_reserve(&to->heap, queue_members(to) + 1)) return false;
    if (task->state != TASK_RUNNING) {
        lsched_nanos due = heap_due(&from->heap, task);
        heap_remove(&from->heap, task);
        heap_push(&to->heap, task, due);
    }
    set_members(from, queue_members(from) - 1);
    set_members(to, queue_members(to) + 1);
    atomic_store_explicit(&task->queue, to->index, memory_order_release);
    return true;
}

void queue_transfer_batch(struct queue *from, struct queue *to, uint32_t limit, lsched_nanos now,
                          lsched_nanos horizon) {
    const struct heap *heap = &from->heap;
    for (uint32_t n = 1; horizon > now && n <= limit && n <= heap->count; n++)
        task_prefetch(heap->entries[heap->count - n].task);
    for (uint32_t n = 0; n < limit && heap_earliest(heap) <= now; n++)
        if (!queue_transfer(from, to, heap->entries[0].task)) return;
    for (uint32_t n = 0; n < limit && heap->count && heap->entries[heap->count - 1].due <= horizon; n++)
        if (!queue_transfer(from, to, heap->entries[heap->count - 1].task)) return;
}

struct remains queue_end(struct queue *queue, struct slab *slab, struct task *task) {
    struct remains remains = {task->release, task->data, task->recurrence};
    if (task->state != TASK_RUNNING) heap_remove(&queue->heap, task);
    if (task->state == TASK_WAITING) queue->pending -= !task->chore;
    set_members(queue, queue_members(queue) - 1);
    slab_give(slab, &queue->slots, task);
    return remains;
}

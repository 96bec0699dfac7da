#include "core/pool/task_scan.h"

#include "core/pool/task_ops.h"

static struct task_view view_of(const struct run_queue *queue, const struct task *task) {
    return (struct task_view){
        .id = task_id(task),
        .data = task->data,
        .due = task->state == TASK_WAITING ? heap_due(&queue->heap, task) : LSCHED_NEVER,
        .resume_at = task->state == TASK_SUSPENDED ? heap_due(&queue->heap, task) : 0,
        .state = task->state,
        .paused = task->timing && task->timing->paused};
}

/* Visits those of `tasks` that are in the locked queue, and returns how many others it left there.
 * A slot takes its queue before its id, so the id is read first. */
static unsigned visit_members(const struct run_queue *queue, struct task **tasks, unsigned count,
                              task_scan_fn *visit, void *context) {
    const struct task *members[TASK_SCAN_BATCH];
    unsigned found = 0, left = 0;
    for (unsigned i = 0; i < count; i++) {
        if (!atomic_load_explicit(&tasks[i]->id, memory_order_acquire)) continue;
        if (atomic_load_explicit(&tasks[i]->queue, memory_order_acquire) != queue->index)
            tasks[left++] = tasks[i];
        else if (!tasks[i]->chore)
            members[found++] = tasks[i];
    }
    /* A loop with nothing else in it lets the processor fetch many deadlines at a time. */
    struct task_view seen[TASK_SCAN_BATCH];
    for (unsigned i = 0; i < found; i++) seen[i] = view_of(queue, members[i]);
    if (found) visit(context, seen, found);
    return left;
}

bool task_scan_step(lsched *pool, uint32_t *cursor, task_scan_fn *visit, void *context) {
    struct task *tasks[TASK_SCAN_BATCH], *task = NULL;
    unsigned count = 0;
    for (int i = 0; i < TASK_SCAN_BATCH && (task = slab_at(&pool->slab, (*cursor)++)); i++)
        if (task_id(task)) tasks[count++] = task;
    while (count > 0) {
        struct locked locked;
        if (lock_task(pool, task_id(tasks[count - 1]), NULL, &locked)) {
            count = visit_members(locked.queue, tasks, count, visit, context);
            unlock_queues(&locked);
        } else {
            count--;
        }
    }
    return task != NULL;
}

uint64_t task_scan_count(lsched *pool) {
    uint64_t released = pool_released(pool);
    return pool->accepted - released;
}

void task_scan_one(lsched *pool, lsched_id id, task_scan_fn *visit, void *context) {
    struct locked locked;
    if (!lock_task(pool, id, NULL, &locked)) return;
    visit_members(locked.queue, &locked.task, 1, visit, context);
    unlock_queues(&locked);
}

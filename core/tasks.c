#include "tasks.h"

#include "crew.h"
#include "waiter.h"

#include <stdlib.h>

/* ---- Locking ---- */

/* A task and the locks held for it. `other` may be NULL, or the same as `queue`. */
struct locked {
    struct task *task;
    struct queue *queue, *other;
};

static void unlock_queues(const struct locked *locked) {
    spinlock_release(&locked->queue->lock);
    if (locked->other && locked->other != locked->queue) spinlock_release(&locked->other->lock);
}

/* Locks the task's queue, and `other` too. False if the task has ended. */
static inline bool lock_slot(lsched *pool, struct task *task, lsched_id id, struct queue *other,
                             struct locked *locked) {
    while (atomic_load_explicit(&task->id, memory_order_acquire) == id) {
        unsigned index = atomic_load_explicit(&task->queue, memory_order_acquire);
        *locked = (struct locked){task, pool_queue(pool, index), other};
        if (other && other->index < index) spinlock_acquire(&other->lock);
        spinlock_acquire(&locked->queue->lock);
        if (other && other->index > index) spinlock_acquire(&other->lock);
        if (task->queue == index && task_id(task) == id) return true;
        unlock_queues(locked);
    }
    return false;
}

static bool lock_task(lsched *pool, lsched_id id, struct queue *other, struct locked *locked) {
    struct task *task = id ? slab_at(&pool->slab, task_index(id)) : NULL;
    return task && lock_slot(pool, task, id, other, locked);
}

/* Locks the next task in slot order from `*index` on. False after the last. */
static bool lock_next(lsched *pool, uint32_t *index, struct locked *locked) {
    for (struct task *task; (task = slab_at(&pool->slab, (*index)++));)
        if (lock_task(pool, task_id(task), NULL, locked)) return true;
    return false;
}

/* ---- After a change ---- */

/* Tells whoever serves the queue that it has an earlier deadline. */
static void announce(lsched *pool, struct queue *queue) {
    if (queue_is_free(queue->index)) {
        if (queue->earliest < pool->watched) crew_appoint_leader(pool);
    } else if (queue_is_pinned(queue->index)) {
        waiter_ring(queue_owner(pool, queue->index)->waiter);
    } else if (queue->index == QUEUE_HOME && pool->fixed.on_home_event) {
        pool->fixed.on_home_event(pool->fixed.context);
    }
}

/* A worker whose last pinned task has gone may now lead or retire. */
static void announce_if_empty(lsched *pool, struct queue *queue) {
    if (queue_is_pinned(queue->index) && !queue_members(queue)) announce(pool, queue);
}

static void count_release(lsched *pool) {
    pool->released++;
    pool_notice_idle(pool);
}

static void end_and_unlock(lsched *pool, const struct locked *locked, struct worker *worker) {
    struct remains remains = queue_end(locked->queue, &pool->slab, locked->task);
    queue_publish(locked->queue);
    unlock_queues(locked);
    if (remains.recurrence) free(remains.recurrence);
    if (remains.release) remains.release(remains.data);

    if (!worker || locked->queue != &worker->pinned) announce_if_empty(pool, locked->queue);
    if (!worker) {
        count_release(pool);
        return;
    }
    /* A worker looks for the end of all work when it rests. */
    uint64_t released = atomic_load_explicit(&worker->released, memory_order_relaxed);
    atomic_store_explicit(&worker->released, released + 1, memory_order_release);
}

static void cancel_and_unlock(lsched *pool, const struct locked *locked) {
    if (queue_cancel(locked->queue, locked->task))
        end_and_unlock(pool, locked, NULL);
    else
        unlock_queues(locked);
}

/* ---- Places ---- */

static bool is_place(lsched_place place) {
    return place >= LSCHED_HELD && place <= LSCHED_MAX_WORKERS;
}

/* Finds the queue for a place and makes sure that a thread will serve it. After a success, call
 * leave_place once the task is there. */
static enum lsched_status enter_place(lsched *pool, lsched_place place, struct queue **queue) {
    if (place == LSCHED_HELD || place == LSCHED_HOME || pool->virtual_clock) {
        *queue = &pool->queues[place == LSCHED_HELD ? QUEUE_HELD : QUEUE_HOME];
        return LSCHED_OK;
    }
    enum lsched_status status = place == LSCHED_ANY ? crew_ensure(pool) : crew_hold(pool, place);
    if (status != LSCHED_OK) return pool->phase >= PHASE_DRAINED ? LSCHED_SHUT_DOWN : status;
    *queue = place == LSCHED_ANY ? &pool->queues[QUEUE_SHARED] : &pool_worker(pool, place)->pinned;
    return LSCHED_OK;
}

static void leave_place(lsched *pool, lsched_place place, const struct queue *queue) {
    if (queue_is_pinned(queue->index)) crew_unhold(pool, place);
}

/* ---- Scheduling ---- */

static bool is_open_to(lsched *pool, const struct lsched_task *spec) {
    return spec->chore ? pool->phase < PHASE_DRAINED : pool->phase == PHASE_OPEN;
}

static bool has_room(lsched *pool, uint64_t serial) {
    int64_t limit = (int64_t)pool->max_pending;
    if ((int64_t)(serial - pool->released_floor) <= limit) return true;
    uint64_t released = pool_released(pool);
    pool->released_floor = released;
    return (int64_t)(serial - released) <= limit;
}

static enum lsched_status admit(lsched *pool, const struct lsched_task *spec,
                                struct recurrence *recurrence, uint64_t serial, lsched_id *id) {
    lsched_nanos due = nanos_after(pool_now(pool), spec->delay);
    if (!is_open_to(pool, spec)) return LSCHED_SHUT_DOWN;
    if (!spec->chore && !has_room(pool, serial)) return LSCHED_FULL;
    struct queue *queue;
    enum lsched_status status = enter_place(pool, spec->place, &queue);
    if (status != LSCHED_OK) return status;

    spinlock_acquire(&queue->lock);
    /* Asked again under the lock, so that a shutdown's sweep cannot miss the task. */
    bool open = is_open_to(pool, spec);
    struct task *task =
        open ? queue_admit(queue, &pool->slab, spec, recurrence, serial, due) : NULL;
    if (task && id) *id = task_id(task);
    bool earlier = queue_publish(queue);
    spinlock_release(&queue->lock);

    if (earlier) announce(pool, queue);
    leave_place(pool, spec->place, queue);
    if (task) return LSCHED_OK;
    return open ? LSCHED_NO_MEMORY : LSCHED_SHUT_DOWN;
}

/* A serial number whose low bits are all zero is skipped, since it could make an id of 0. */
static uint64_t next_serial(lsched *pool) {
    uint64_t serial;
    while ((serial = ++pool->accepted) << TASK_INDEX_BITS == 0) count_release(pool);
    return serial;
}

enum lsched_status lsched_schedule(lsched *pool, const struct lsched_task *task, lsched_id *id) {
    if (!task || !task->fn || !is_place(task->place)) return LSCHED_INVALID;
    struct recurrence *recurrence = NULL;
    if (task->kind != LSCHED_ONCE) {
        if (task->kind > LSCHED_FIXED_DELAY || task->period <= 0) return LSCHED_INVALID;
        recurrence = malloc(sizeof *recurrence);
        if (!recurrence) return LSCHED_NO_MEMORY;
        *recurrence = (struct recurrence){.kind = task->kind, .period = task->period};
    }
    enum lsched_status status = admit(pool, task, recurrence, next_serial(pool), id);
    if (status == LSCHED_OK) return status;

    free(recurrence);
    if (!task->chore && (status == LSCHED_FULL || status == LSCHED_SHUT_DOWN)) pool->rejected++;
    count_release(pool);
    return status;
}

static lsched_id schedule(lsched *pool, struct lsched_task task) {
    lsched_id id = 0;
    lsched_schedule(pool, &task, &id);
    return id;
}

lsched_id lsched_after(lsched *pool, lsched_nanos delay, lsched_fn *fn, void *data) {
    return schedule(pool, (struct lsched_task){.fn = fn, .data = data, .delay = delay});
}

lsched_id lsched_every_rate(lsched *pool, lsched_nanos initial, lsched_nanos period, lsched_fn *fn,
                            void *data) {
    struct lsched_task task = {
        .fn = fn, .data = data, .kind = LSCHED_FIXED_RATE, .delay = initial, .period = period};
    return schedule(pool, task);
}

lsched_id lsched_every_delay(lsched *pool, lsched_nanos initial, lsched_nanos delay, lsched_fn *fn,
                             void *data) {
    struct lsched_task task = {
        .fn = fn, .data = data, .kind = LSCHED_FIXED_DELAY, .delay = initial, .period = delay};
    return schedule(pool, task);
}

/* ---- Finishing a run ---- */

void tasks_finish(lsched *pool, struct task *task, const struct lsched_run *run,
                  struct worker *worker) {
    const struct recurrence *recurrence = task->recurrence;
    lsched_nanos now =
        recurrence && recurrence->kind == LSCHED_FIXED_DELAY ? pool_now(pool) : run->started;
    struct locked locked;
    if (!lock_slot(pool, task, run->id, NULL, &locked)) return;
    struct queue *queue = locked.queue;

    if (!queue_finish(queue, task, run, now)) {
        end_and_unlock(pool, &locked, worker);
    } else if (pool->phase != PHASE_OPEN && task->state == TASK_WAITING &&
               !pool_allows(pool, task, heap_due(&queue->heap, task))) {
        queue_cancel(queue, task);
        end_and_unlock(pool, &locked, worker);
    } else {
        bool earlier = queue_publish(queue);
        unlock_queues(&locked);
        bool own = worker && (queue == &worker->pinned || queue == &worker->loose);
        if (earlier && !own) announce(pool, queue);
    }
}

/* ---- One task, by id ---- */

bool lsched_cancel(lsched *pool, lsched_id id) {
    struct locked locked;
    if (!lock_task(pool, id, NULL, &locked)) return false;
    if (locked.task->cancelled) {
        unlock_queues(&locked);
        return false;
    }
    cancel_and_unlock(pool, &locked);
    return true;
}

static enum lsched_status transfer(lsched *pool, lsched_id id, struct queue *to, bool any_state) {
    struct locked locked;
    if (!lock_task(pool, id, to, &locked)) return LSCHED_ENDED;
    enum lsched_status status = LSCHED_OK;
    if (!any_state && locked.task->state != TASK_WAITING)
        status = LSCHED_INVALID;
    else if (locked.queue != to && !queue_transfer(locked.queue, to, locked.task))
        status = LSCHED_NO_MEMORY;
    queue_publish(locked.queue);
    bool earlier = queue_publish(to);
    unlock_queues(&locked);
    if (earlier) announce(pool, to);
    announce_if_empty(pool, locked.queue);
    return status;
}

static enum lsched_status move(lsched *pool, lsched_id id, lsched_place place, bool any_state) {
    struct queue *to;
    enum lsched_status status = is_place(place) ? enter_place(pool, place, &to) : LSCHED_INVALID;
    if (status != LSCHED_OK) return status;
    status = transfer(pool, id, to, any_state);
    leave_place(pool, place, to);
    return status;
}

enum lsched_status lsched_move(lsched *pool, lsched_id id, lsched_place place) {
    return move(pool, id, place, true);
}

bool lsched_move_waiting(lsched *pool, lsched_id id, lsched_place place) {
    return move(pool, id, place, false) == LSCHED_OK;
}

void lsched_wake(lsched *pool, lsched_id id) {
    lsched_nanos now = pool_now(pool);
    struct locked locked;
    if (!lock_task(pool, id, NULL, &locked)) return;
    queue_wake(locked.queue, locked.task, now);
    bool earlier = queue_publish(locked.queue);
    unlock_queues(&locked);
    if (earlier) announce(pool, locked.queue);
}

bool lsched_due(lsched *pool, lsched_id id, lsched_nanos *due) {
    struct locked locked;
    if (!lock_task(pool, id, NULL, &locked)) return false;
    const struct task *task = locked.task;
    bool waiting = task->state == TASK_WAITING;
    bool on_grid = task->recurrence && task->recurrence->kind == LSCHED_FIXED_RATE;
    if (waiting)
        *due = heap_due(&locked.queue->heap, task);
    else if (on_grid)
        *due = nanos_after(task->recurrence->due, task->recurrence->period);
    unlock_queues(&locked);
    return waiting || on_grid;
}

/* ---- Every task ---- */

void lsched_each(lsched *pool, lsched_visit_fn *visit, void *context) {
    struct locked locked;
    for (uint32_t index = 0; lock_next(pool, &index, &locked); unlock_queues(&locked))
        if (!locked.task->chore)
            visit(context, locked.task->data, locked.task->state != TASK_WAITING);
}

void tasks_sweep(lsched *pool, lsched_visit_fn *visit, void *context) {
    /* Waits out whoever saw the old phase under a lock. */
    for (unsigned index = 0; index < pool_queue_count(pool); index++) {
        struct queue *queue = pool_queue(pool, index);
        if (!queue) continue;
        spinlock_acquire(&queue->lock);
        spinlock_release(&queue->lock);
    }
    struct locked locked;
    for (uint32_t index = 0; lock_next(pool, &index, &locked);) {
        struct task *task = locked.task;
        bool waiting = task->state == TASK_WAITING;
        bool doomed = waiting && !pool_allows(pool, task, heap_due(&locked.queue->heap, task));
        if (visit && !task->chore) visit(context, task->data, !waiting);
        if (doomed)
            cancel_and_unlock(pool, &locked);
        else
            unlock_queues(&locked);
    }
}

void tasks_abandon(lsched *pool) {
    struct locked locked;
    for (uint32_t index = 0; lock_next(pool, &index, &locked);) end_and_unlock(pool, &locked, NULL);
}

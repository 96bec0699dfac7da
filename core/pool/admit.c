/* Putting a task in a place: scheduling it, or moving it. */
#include "core/pool/task_ops.h"
#include "core/pool/workers.h"

#include <stdlib.h>

/* ---- Places ---- */

static bool is_place(lsched_place place) {
    return place >= LSCHED_HELD && place <= LSCHED_MAX_WORKERS;
}

/* Finds the queue for a place and, if that is a worker, keeps it alive. After a success, call
 * leave_place once the task is there. */
static enum lsched_status enter_place(lsched *pool, lsched_place place, struct run_queue **queue) {
    if (place == LSCHED_HELD || place == LSCHED_HOME || pool->virtual_clock) {
        *queue = &pool->queues[place == LSCHED_HELD ? QUEUE_HELD : QUEUE_HOME];
        return LSCHED_OK;
    }
    enum lsched_status status = place == LSCHED_ANY ? LSCHED_OK : workers_hold(pool, place);
    if (status != LSCHED_OK) return status;
    *queue = place == LSCHED_ANY ? &pool->queues[QUEUE_SHARED] : &pool_worker(pool, place)->pinned;
    return LSCHED_OK;
}

static void leave_place(lsched *pool, lsched_place place, const struct run_queue *queue) {
    if (queue_is_pinned(queue->index)) workers_unhold(pool, place);
}

/* Under the queue's lock, which keeps the last worker from leaving. */
static bool lacks_worker(lsched *pool, const struct run_queue *queue) {
    return pool->alive == 0 && queue == &pool->queues[QUEUE_SHARED];
}

/* ---- Scheduling ---- */

static bool is_open_to(lsched *pool, const struct lsched_task *spec) {
    return spec->chore ? pool->phase < PHASE_DRAINED : pool->phase == PHASE_OPEN;
}

/* A pool that was found idle just before this chore was counted may be about to drain. It does so
 * under its lock, so afterwards the phase tells. */
static void await_draining(lsched *pool) {
    if (pool->phase == PHASE_OPEN) return;
    pthread_mutex_lock(&pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

/* The serial numbers that take no room. Not the releases: by then the task's end is known, and
 * whoever waited for it may have been refused. */
static uint64_t count_vacated(lsched *pool) {
    uint64_t vacated = pool->unused;
    for (unsigned index = 0; index < pool_queue_count(pool); index++) {
        const struct run_queue *queue = pool_queue(pool, index);
        if (queue) vacated += queue->vacated;
    }
    return vacated;
}

/* The refusals of later calls must not make room for this one. So a new total is trusted only if
 * every call so far fits. */
static bool has_room(lsched *pool, uint64_t serial) {
    int64_t limit = (int64_t)pool->max_pending;
    if ((int64_t)(serial - pool->vacated_floor) <= limit) return true;
    uint64_t vacated = count_vacated(pool);
    if ((int64_t)(pool->accepted - vacated) > limit) return false;
    pool->vacated_floor = vacated;
    return true;
}

static void give_serial_back(lsched *pool) {
    pool->unused++;
    count_release(pool);
}

static enum lsched_status admit(lsched *pool, const struct lsched_task *spec, struct timing *timing,
                                uint64_t serial, lsched_id *id) {
    lsched_nanos due = nanos_after(pool_now(pool), spec->delay);
    if (spec->chore) await_draining(pool);
    lsched_nanos not_before = timing && timing->links.trigger
                                  ? trigger_describe(timing->links.trigger).next_due
                                  : spec->not_before;
    if (due < not_before) due = not_before;
    if (!spec->chore && !has_room(pool, serial)) return LSCHED_FULL;
    struct run_queue *queue;
    enum lsched_status status = enter_place(pool, spec->place, &queue);
    if (status != LSCHED_OK) return status;

    spinlock_acquire(&queue->lock);
    while (lacks_worker(pool, queue)) {
        spinlock_release(&queue->lock);
        status = workers_ensure(pool);
        if (status != LSCHED_OK) return status;
        spinlock_acquire(&queue->lock);
    }
    /* Asked again under the lock, so that a shutdown's sweep cannot miss the task. */
    bool open = is_open_to(pool, spec);
    struct task *task =
        open ? run_queue_admit(queue, &pool->slab, spec, timing, serial, due) : NULL;
    if (task && id) *id = task_id(task);
    bool earlier = run_queue_publish(queue);
    spinlock_release(&queue->lock);

    if (earlier) wake_for_deadline(pool, queue);
    leave_place(pool, spec->place, queue);
    if (task) return LSCHED_OK;
    return open ? LSCHED_NO_MEMORY : LSCHED_SHUT_DOWN;
}

/* A serial number whose low bits are all zero is skipped, since it could make an id of 0. */
static uint64_t next_serial(lsched *pool) {
    uint64_t serial;
    while ((serial = ++pool->accepted) << TASK_INDEX_BITS == 0) give_serial_back(pool);
    return serial;
}

enum lsched_status task_schedule(lsched *pool, const struct lsched_task *task,
                                 struct task_links links, lsched_id *id) {
    if (!task || !task->fn || !is_place(task->place)) return LSCHED_INVALID;
    if (task->missed != LSCHED_MISSED_ALL &&
        (task->missed > LSCHED_MISSED_SKIP || task->kind != LSCHED_FIXED_RATE))
        return LSCHED_INVALID;
    struct timing *timing = NULL;
    if (task->kind != LSCHED_ONCE || links.trigger) {
        if (!links.trigger && (task->kind > LSCHED_FIXED_DELAY || task->period <= 0))
            return LSCHED_INVALID;
        if (!(timing = malloc(sizeof *timing))) return LSCHED_NO_MEMORY;
        *timing = (struct timing){.kind = task->kind,
                                  .missed = task->missed,
                                  .period = task->period,
                                  .jitter = task->jitter,
                                  .links = links};
        if (links.trigger) links.trigger->data = task->data;
    }
    /* A late call takes no serial number, or a stream of them would keep the pool from idling. */
    bool open = is_open_to(pool, task);
    enum lsched_status status =
        open ? admit(pool, task, timing, next_serial(pool), id) : LSCHED_SHUT_DOWN;
    /* The clock may have been set while the task was not yet there to be told. */
    if (status == LSCHED_OK) trigger_notify(links.trigger, TRIGGER_CLOCK_SET, 0);
    if (status == LSCHED_OK) return status;
    free(timing);
    if (!task->chore && (status == LSCHED_FULL || status == LSCHED_SHUT_DOWN)) pool->rejected++;
    if (open) give_serial_back(pool);
    return status;
}

static lsched_id schedule(lsched *pool, struct lsched_task task) {
    lsched_id id = 0;
    task_schedule(pool, &task, (struct task_links){0}, &id);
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

/* ---- Moving ---- */

static enum lsched_status transfer(lsched *pool, lsched_id id, struct run_queue *to,
                                   bool any_state) {
    struct locked locked;
    for (;;) {
        if (!lock_task(pool, id, to, &locked)) return LSCHED_ENDED;
        if (!lacks_worker(pool, to)) break;
        unlock_queues(&locked);
        enum lsched_status started = workers_ensure(pool);
        if (started != LSCHED_OK) return started;
    }
    enum lsched_status status = LSCHED_OK;
    if (!any_state && locked.task->state != TASK_WAITING)
        status = LSCHED_INVALID;
    else if (locked.queue != to && !run_queue_transfer(locked.queue, to, locked.task))
        status = LSCHED_NO_MEMORY;
    run_queue_publish(locked.queue);
    bool earlier = run_queue_publish(to);
    unlock_queues(&locked);
    if (earlier) wake_for_deadline(pool, to);
    wake_if_empty(pool, locked.queue);
    return status;
}

static enum lsched_status move(lsched *pool, lsched_id id, lsched_place place, bool any_state) {
    struct run_queue *to;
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

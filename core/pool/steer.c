/* Changing when one task runs, or whether it does. */
#include "core/pool/task_freeze.h"
#include "core/pool/task_ops.h"

#include <stdlib.h>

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

bool lsched_cancel_first(lsched *pool) {
    for (;;) {
        lsched_id first = 0;
        lsched_nanos earliest = 0;
        for (unsigned index = 0; index < pool_queue_count(pool); index++) {
            struct run_queue *queue = pool_queue(pool, index);
            if (!queue) continue;
            spinlock_acquire(&queue->lock);
            const struct task *task = run_queue_first_waiting(queue);
            if (task && (!first || heap_due(&queue->heap, task) < earliest)) {
                first = task_id(task);
                earliest = heap_due(&queue->heap, task);
            }
            spinlock_release(&queue->lock);
        }
        if (!first) return false;
        struct locked locked;
        if (!lock_task(pool, first, NULL, &locked)) continue;
        if (locked.task->state == TASK_WAITING) {
            cancel_and_unlock(pool, &locked);
            return true;
        }
        unlock_queues(&locked);
    }
}

void lsched_wake(lsched *pool, lsched_id id) {
    lsched_nanos now = pool_now(pool);
    struct locked locked;
    if (!lock_task(pool, id, NULL, &locked)) return;
    run_queue_wake(locked.queue, locked.task, now);
    publish_and_unlock(pool, &locked);
}

bool lsched_due(lsched *pool, lsched_id id, lsched_nanos *due) {
    struct locked locked;
    if (!lock_task(pool, id, NULL, &locked)) return false;
    const struct timing *timing = locked.task->cancelled ? NULL : locked.task->timing;
    bool known = true;
    if (locked.task->state == TASK_WAITING)
        *due = timing && (timing->paused || timing->frozen)
                   ? timing->start
                   : heap_due(&locked.queue->heap, locked.task);
    else if (timing && timing->slot_kept)
        *due = timing->slot;
    else if (timing && timing->kind == LSCHED_FIXED_RATE)
        *due = nanos_after(timing->slot, timing->period);
    else
        known = false;
    unlock_queues(&locked);
    return known;
}

/* ---- Changing the timing ---- */

enum change { PAUSE, RESUME, TRIGGER, RESCHEDULE, RESCHEDULE_AT };

static enum lsched_status apply(struct task *task, enum change change, lsched_nanos now,
                                lsched_nanos when) {
    struct timing *timing = task->timing;
    bool waiting = task->state == TASK_WAITING;
    if (change == TRIGGER) {
        timing->triggered = true;
    } else if (change == RESCHEDULE || change == RESCHEDULE_AT) {
        timing_set_slot(timing, when, task_id(task));
        timing->slot_kept = !waiting;
    } else if (timing->paused == (change == PAUSE)) {
        return LSCHED_INVALID;
    } else {
        timing->paused = change == PAUSE;
        if (change == RESUME && waiting && timing_repeats(timing) && timing->start < now)
            timing_skip(timing, now, task_id(task));
        if (change == RESUME && timing->start < now) timing->start = now;
    }
    return LSCHED_OK;
}

static enum lsched_status ensure_timing(const struct locked *locked, enum change change) {
    struct task *task = locked->task;
    bool waiting = task->state == TASK_WAITING;
    bool has_next_run = waiting || timing_repeats(task->timing) || change == RESCHEDULE_AT;
    if (task->cancelled || !has_next_run) return LSCHED_ENDED;
    if (task->timing) return LSCHED_OK;
    if (!(task->timing = calloc(1, sizeof *task->timing))) return LSCHED_NO_MEMORY;
    if (waiting) timing_set_slot(task->timing, heap_due(&locked->queue->heap, task), 0);
    return LSCHED_OK;
}

static void retime_and_unlock(lsched *pool, const struct locked *locked, lsched_nanos now) {
    struct task *task = locked->task;
    if (task->timing) run_queue_retime(locked->queue, task, now);
    if (task->state == TASK_WAITING &&
        !pool_allows(pool, task, heap_due(&locked->queue->heap, task)))
        cancel_and_unlock(pool, locked);
    else
        publish_and_unlock(pool, locked);
}

static enum lsched_status retime(lsched *pool, lsched_id id, enum change change,
                                 lsched_nanos when) {
    lsched_nanos now = pool_now(pool);
    struct locked locked;
    if (!lock_task(pool, id, NULL, &locked)) return LSCHED_ENDED;
    struct task *task = locked.task;
    enum lsched_status status = ensure_timing(&locked, change);
    if (status != LSCHED_OK) {
        unlock_queues(&locked);
        return status;
    }
    bool moves = change == RESCHEDULE || change == RESCHEDULE_AT;
    if (moves) when = change == RESCHEDULE ? nanos_after(now, when) : when > now ? when : now;
    struct trigger *trigger = trigger_retain(task_trigger(task));
    bool decides = trigger && trigger->type->change;
    if (!moves || !decides) status = apply(task, change, now, when);
    /* Or it could start for a time that it was paused for, before its trigger has heard. */
    if (status == LSCHED_OK && decides && change == RESUME && task->state == TASK_WAITING)
        task->timing->start = LSCHED_NEVER;
    retime_and_unlock(pool, &locked, now);
    if (status == LSCHED_OK && (moves || change == RESUME))
        trigger_notify(trigger, moves ? TRIGGER_RESCHEDULED : TRIGGER_RESUMED, when);
    trigger_release(trigger);
    return status;
}

enum lsched_status lsched_pause(lsched *pool, lsched_id id) {
    return retime(pool, id, PAUSE, 0);
}

enum lsched_status lsched_resume(lsched *pool, lsched_id id) {
    return retime(pool, id, RESUME, 0);
}

enum lsched_status lsched_trigger(lsched *pool, lsched_id id) {
    return retime(pool, id, TRIGGER, 0);
}

enum lsched_status lsched_reschedule(lsched *pool, lsched_id id, lsched_nanos delay) {
    return retime(pool, id, RESCHEDULE, delay);
}

enum lsched_status lsched_reschedule_at(lsched *pool, lsched_id id, lsched_nanos instant) {
    return retime(pool, id, RESCHEDULE_AT, instant);
}

/* ---- Freezing ---- */

enum freeze task_freeze(lsched *pool, lsched_id id, struct turn *turn) {
    struct locked locked;
    if (!lock_task(pool, id, NULL, &locked)) return FREEZE_ENDED;
    struct task *task = locked.task;
    enum freeze found = task->state == TASK_WAITING ? FREEZE_WAITING : FREEZE_RUNNING;
    if (task->cancelled) {
        if (found == FREEZE_WAITING) found = FREEZE_ENDED;
    } else if (ensure_timing(&locked, RESCHEDULE_AT) != LSCHED_OK) {
        found = FREEZE_RUNNING;
    } else {
        struct timing *timing = task->timing;
        timing->frozen = true;
        run_queue_retime(locked.queue, task, 0);
        *turn = (struct turn){timing->slot, timing->start, .triggered = timing->triggered};
    }
    struct trigger *trigger = trigger_retain(task_trigger(task));
    publish_and_unlock(pool, &locked);
    if (found == FREEZE_WAITING && trigger && trigger->type->save)
        trigger->type->save(trigger, &turn->progress);
    trigger_release(trigger);
    return found;
}

void task_thaw(lsched *pool, lsched_id id, const struct turn *turn) {
    lsched_nanos now = pool_now(pool);
    struct locked locked;
    if (!lock_task(pool, id, NULL, &locked)) return;
    struct timing *timing = locked.task->timing;
    struct trigger *trigger = turn ? trigger_retain(task_trigger(locked.task)) : NULL;
    if (trigger) {
        unlock_queues(&locked);
        if (trigger->type->restore) trigger->type->restore(trigger, &turn->progress);
        trigger_release(trigger);
        if (!lock_task(pool, id, NULL, &locked)) return;
    } else if (timing && turn) {
        timing->slot = turn->slot;
        timing->start = turn->start;
    }
    if (timing) {
        timing->frozen = false;
        timing->triggered |= turn && turn->triggered;
        run_queue_retime(locked.queue, locked.task, now);
    }
    publish_and_unlock(pool, &locked);
}

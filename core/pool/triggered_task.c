/* What the pool does for a task that has a trigger; see trigger.h. */
#include "core/pool/task_ops.h"

enum trigger_verdict trigger_begin(struct trigger *trigger, struct lsched_run *run) {
    enum trigger_verdict verdict = trigger->type->begin(trigger, run);
    /* lsched_trigger is owed a run, so one that was deferred would come straight back. */
    if (verdict == TRIGGER_WAIT && !run->triggered) run->outcome = LSCHED_DEFERRED;
    if (verdict == TRIGGER_EXPIRED) lsched_cancel(run->pool, run->id);
    if (verdict == TRIGGER_EXPIRED || verdict == TRIGGER_SPENT) {
        run->outcome = LSCHED_DEFERRED;
        run->last = true;
    }
    return verdict;
}

void trigger_end(struct trigger *trigger, struct lsched_run *run, const char *error,
                 size_t length) {
    if (!run->last) trigger->type->end(trigger, run, error, length);
}

bool trigger_set_due(struct trigger *trigger, lsched_nanos instant) {
    lsched_nanos now = pool_now(trigger->pool);
    struct locked locked;
    if (!lock_task(trigger->pool, trigger->id, NULL, &locked)) return false;
    struct task *task = locked.task;
    bool waiting = task->state == TASK_WAITING, paused = task->timing->paused;
    /* To end it here would release it under the trigger's lock. Due now, it ends in task_finish. */
    if (instant < now || (waiting && !pool_allows(trigger->pool, task, instant))) instant = now;
    timing_set_slot(task->timing, instant, task_id(task));
    task->timing->slot_kept = !waiting;
    run_queue_retime(locked.queue, task, now);
    publish_and_unlock(trigger->pool, &locked);
    return !paused;
}

void trigger_count_missed(struct trigger *trigger, uint64_t runs) {
    struct locked locked;
    if (!runs || !lock_task(trigger->pool, trigger->id, NULL, &locked)) return;
    run_queue_count_missed(locked.queue, locked.task, runs);
    unlock_queues(&locked);
}

void triggers_notice_clock(lsched *pool) {
    struct locked locked;
    for (uint32_t index = 0; lock_next_task(pool, &index, &locked);) {
        struct trigger *trigger = trigger_retain(task_trigger(locked.task));
        unlock_queues(&locked);
        trigger_notify(trigger, TRIGGER_CLOCK_SET, 0);
        trigger_release(trigger);
    }
}

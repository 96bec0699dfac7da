#include "core/pool/task_forecast.h"

#include "core/pool/task_ops.h"

bool task_forecast(lsched *pool, lsched_id id, const struct lsched_run *run, struct turn *turn,
                   uint64_t *missed) {
    lsched_nanos now = pool_now(pool);
    struct locked locked;
    if (!lock_task(pool, id, NULL, &locked)) return false;
    bool waiting = locked.task->state == TASK_WAITING;
    struct timing timing = {0};
    if (locked.task->timing)
        timing = *locked.task->timing;
    else if (waiting)
        timing_set_slot(&timing, heap_due(&locked.queue->heap, locked.task), id);
    struct trigger *trigger = trigger_retain(timing.links.trigger);
    unlock_queues(&locked);

    if (run && !run->resumed) timing.began = run->started;
    if (run && run->outcome == LSCHED_RETRY)
        timing.start = run->resume_at;
    else if (run && timing.period && !timing.slot_kept)
        *missed += timing_advance(&timing, now, id);
    *turn = (struct turn){timing.slot, timing.start, .triggered = timing.triggered};
    if (trigger && trigger->type->save) trigger->type->save(trigger, &turn->progress);
    trigger_release(trigger);
    return waiting || run;
}

#include "core/pool/callback.h"

#include "core/pool/task_ops.h"

#include <stdlib.h>
#include <string.h>

static bool begin(struct callback *self, struct lsched_run *run) {
    self->interrupted = false;
    self->error = "";
    self->deadline = nanos_after(pool_now(run->pool), self->timeout);
    return !self->trigger || trigger_begin(self->trigger, run) == TRIGGER_RUN;
}

/* A trigger has counted the run as begun, so one that is deferred is over too. */
static void end(struct callback *self, struct lsched_run *run) {
    if (run->outcome == LSCHED_DEFERRED) run->outcome = LSCHED_COMPLETED;
    if (run->outcome == LSCHED_RETRY) run->last = false;
    bool failed = run->outcome == LSCHED_FAILED || run->outcome == LSCHED_RETRY;
    trigger_end(self->trigger, run, failed ? self->error : NULL, strlen(self->error));
}

static void call(void *data, struct lsched_run *run) {
    struct callback *self = data;
    if (!run->resumed && !begin(self, run)) return;
    bool had_time = !run->resumed || pool_now(run->pool) < self->deadline;
    self->fn(self->data, run);
    if (run->outcome != LSCHED_SUSPENDED) {
        if (self->trigger) end(self, run);
    } else if (had_time) {
        run->resume_at = nanos_min(run->resume_at, self->deadline);
    }
}

static void release(void *data) {
    struct callback self = *(struct callback *)data;
    trigger_release(self.trigger);
    free(data);
    if (self.release) self.release(self.data);
}

enum lsched_status callback_schedule(lsched *pool, const struct lsched_task *task,
                                     struct trigger *trigger, lsched_id *id) {
    struct callback *self = malloc(sizeof *self);
    enum lsched_status status = task->fn && task->timeout >= 0 ? LSCHED_NO_MEMORY : LSCHED_INVALID;
    if (self && status != LSCHED_INVALID) {
        struct lsched_task outer = *task;
        outer.fn = call;
        outer.data = self;
        outer.release = release;
        if (!outer.timeout) outer.timeout = LSCHED_NEVER;
        *self = (struct callback){task->data, task->fn, task->release, trigger,
                                  .timeout = outer.timeout};
        /* The task may end before this call does. */
        status = task_schedule(pool, &outer,
                               (struct task_links){.trigger = trigger_retain(trigger)}, id);
        trigger_release(trigger);
    }
    if (status == LSCHED_OK) return status;
    if (trigger && trigger->type->close) trigger->type->close(trigger);
    trigger_release(trigger);
    free(self);
    return status;
}

void callback_interrupt(void *callback) {
    ((struct callback *)callback)->interrupted = true;
}

enum lsched_status lsched_schedule(lsched *pool, const struct lsched_task *task, lsched_id *id) {
    if (task && task->timeout) return callback_schedule(pool, task, NULL, id);
    return task_schedule(pool, task, (struct task_links){0}, id);
}

bool lsched_interrupted(struct lsched_run *run) {
    struct locked locked;
    if (!lock_task(run->pool, run->id, NULL, &locked)) return true;
    const struct callback *self = locked.task->has_callback ? locked.task->data : NULL;
    bool stopped =
        locked.task->cancelled || run->pool->phase >= PHASE_STOPPING || (self && self->interrupted);
    unlock_queues(&locked);
    bool late = !stopped && self && pool_now(run->pool) >= self->deadline;
    if ((stopped || late) && run->outcome == LSCHED_COMPLETED)
        run->outcome = late ? LSCHED_FAILED : LSCHED_INTERRUPTED;
    return stopped || late;
}

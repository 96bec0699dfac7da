/* What happens to a task that its scheduler has no room for, or is shut down to. */
#include "host/api/api.h"

#include "host/dispatch/dispatch_run.h"
#include "host/job/hooks.h"
#include "host/job/wait.h"

static int return_handle(lua_State *L, struct wait *wait, bool over) {
    (void)wait, (void)over;
    lua_pushvalue(L, 1);
    return 1;
}

/* Once, at once and in the caller's state, by the same path as any other run. */
static enum lsched_status admit_for_caller(struct job *job, struct lsched_task *task) {
    job->stage = STAGE_HOME;
    job->placement = PLACE_HOME;
    job->asked_home = ASKED_BY_REJECTION;
    if (job->kind != LSCHED_ONCE) job->extra->times = 1;
    if (job->extra->trigger) {
        trigger_release(job->extra->trigger);
        job->extra->trigger = NULL;
    }
    *task = (struct lsched_task){.fn = task->fn,
                                 .data = job,
                                 .release = task->release,
                                 .place = job->home->vm.place,
                                 .chore = true};
    return job_schedule(job, task);
}

static int wait_for_run(lua_State *L, struct job *job) {
    lua_replace(L, 1);
    struct wait *wait = wait_begin(L, job->scheduler, LSCHED_NEVER, 1);
    wait_watch(wait, job);
    wait->is_over = wait_has_ended;
    wait->finish = return_handle;
    wait->caller_runs = true;
    return wait_run(L, wait);
}

static enum lsched_status admit_in_place_of_oldest(lua_State *L, struct job *job,
                                                   const struct lsched_task *task,
                                                   struct schedule_args args) {
    enum lsched_status status = LSCHED_FULL;
    while (status == LSCHED_FULL && lsched_cancel_first(job->scheduler->pool))
        status = reload_hooks_schedule(L, job, task, args);
    return status;
}

int rejection_apply(struct call call, struct job *job, struct lsched_task *task,
                    struct schedule_args args, enum lsched_status status) {
    lua_State *L = call.L;
    struct scheduler *scheduler = job->scheduler;
    bool custom = hooks_have(&scheduler->hooks, HOOK_ON_REJECT);
    enum rejection policy = custom ? REJECT_ABORT : scheduler->rejection;
    if (status == LSCHED_FULL && policy == REJECT_DISCARD_OLDEST) {
        status = admit_in_place_of_oldest(L, job, task, args);
        if (status == LSCHED_OK) return 1;
    } else if (status == LSCHED_FULL && policy == REJECT_CALLER_RUNS) {
        status = admit_for_caller(job, task);
        if (status == LSCHED_OK) return wait_for_run(L, job);
    }

    /* A host that stops cancels its repeating tasks, and a one-shot that schedules itself is one.
     */
    if (status == LSCHED_SHUT_DOWN && job->extra->chain && scheduler->host->is_stopping)
        policy = REJECT_DISCARD;

    /* Nothing may raise before this, and any finaliser after it may free the job. */
    dispatch_release(job);
    bool refused = status == LSCHED_FULL || status == LSCHED_SHUT_DOWN;
    if (refused && policy != REJECT_ABORT) return 1;
    if (!refused || !hooks_push(L, scheduler, HOOK_ON_REJECT)) {
        text_push(L, job->name);
        call_error(call, "task \"%s\" was rejected: %s", lua_tostring(L, -1),
                   lsched_strerror(status));
    }
    lua_pushvalue(L, -2);
    lua_getiuservalue(L, lua_upvalueindex(1), 1);
    lua_call(L, 2, 0);
    return 1;
}

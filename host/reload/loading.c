#include "host/reload/loading.h"

#include "core/base/nanos.h"
#include "host/job/activation.h"
#include "host/job/job_control.h"
#include "host/job/wait.h"
#include "host/reload/task_chain.h"
#include "host/reload/task_transfer.h"
#include "host/vm/interrupt.h"

static bool is_script(const struct state *state) {
    return !state->scheduler && !state_current(state);
}

/* The script is about to wait for these jobs, of which there may be none. */
static void end_at_wait(struct loading *loading, struct host *host, const struct watcher *awaited,
                        uint32_t count) {
    bool was_loading = !loading->ended;
    loading->ended = true;
    if (was_loading) declared_tasks_seal(&loading->declared);
    for (uint32_t i = 0; i < count; i++)
        declared_tasks_note_awaited(&loading->declared, awaited[i].job);
    if (!was_loading) return;
    identity_cache_close(host->root->vm.L, &loading->identities);
    if (!loading->on_end(loading))
        interrupt_script(&host->root->vm);
    else if (!loading->replaceable && !host->setup.listener)
        host->reload_hooks = NULL;
}

/* A script that a reload has interrupted did not get there by itself. */
static void note_parked(struct loading *loading, const struct host *host) {
    if (host->reload_state != RELOAD_STATE_RETIRED) loading->declared.has_parked = true;
}

void loading_end(struct loading *loading, struct host *host) {
    note_parked(loading, host);
    end_at_wait(loading, host, NULL, 0);
}

/* A task that `caller_runs` takes is part of the call that scheduled it. */
static void on_wait(struct reload_hooks *hooks, struct state *state, const struct wait *wait) {
    const struct activation *run = state_current(state);
    for (uint32_t i = 0; run && wait && i < wait->count; i++)
        task_chain_note_awaited(wait->watchers[i].job, run->job);
    if (!is_script(state) || state->waits.nesting || (wait && wait->caller_runs)) return;
    if (wait && wait->parked) note_parked((struct loading *)hooks, state->host);
    end_at_wait((struct loading *)hooks, state->host, wait ? wait->watchers : NULL,
                wait ? wait->count : 0);
}

/* Fetching is a wait, even if the task happens to have ended. */
static void on_fetch(struct reload_hooks *hooks, struct state *state, const struct job *job) {
    if (!is_script(state) || state->waits.nesting) return;
    end_at_wait((struct loading *)hooks, state->host, &(struct watcher){.job = (struct job *)job},
                1);
}

/* The tasks that a job makes from one function are different work, however alike they look. */
static enum lsched_status schedule_late(struct loading *loading, lua_State *L, struct job *job,
                                        const struct lsched_task *task, struct schedule_args args) {
    struct job *previous =
        job->kind == LSCHED_ONCE && job->born_in_job ? task_chain_previous(L, job, args) : NULL;
    if (previous)
        return reload_schedule_chained(loading->reload, &loading->declared, previous, job, task);
    if (job->kind == LSCHED_ONCE || (job->born_in_job && !args.named))
        return job_schedule(job, task);
    job->extra->identity = task_identity(L, NULL, job, args);
    return job->extra->identity ? reload_schedule_late(loading->reload, job, task)
                                : LSCHED_NO_MEMORY;
}

/* A script that feeds on its input for ever must not be remembered for ever. */
static bool has_overrun(const struct loading *loading) {
    enum { TASKS_PER_CHECK = 256 };
    return !loading->on_trial && loading->declared.schedules.count % TASKS_PER_CHECK == 0 &&
           nanos_now() - loading->began >= LOAD_LIMIT;
}

static enum lsched_status on_schedule(struct reload_hooks *hooks, lua_State *L, struct job *job,
                                      const struct lsched_task *task, struct schedule_args args) {
    struct loading *loading = (struct loading *)hooks;
    if (job->scheduler->virtual_clock) return job_schedule(job, task);
    bool has_state = job->scheduler->host->setup.listener;
    if (has_state && args.named) job->recorded = true;
    if (job->recorded && job->kind == LSCHED_FIXED_RATE)
        job->extra->missed_while_down = args.missed_given ? task->missed : LSCHED_MISSED_ONCE;
    if (!loading->replaceable && !job->recorded) return job_schedule(job, task);
    if (!is_script(job->home) || loading->ended) return schedule_late(loading, L, job, task, args);
    if (has_overrun(loading)) {
        loading->replaceable = false;
        declared_tasks_free(&loading->declared);
        end_at_wait(loading, job->scheduler->host, NULL, 0);
        return schedule_late(loading, L, job, task, args);
    }
    struct task_key key = {task_identity(L, &loading->identities, job, args),
                           task_schedule_key(job, args.delay)};
    if (!key.identity || !declared_tasks_reserve(L, &loading->declared)) return LSCHED_NO_MEMORY;
    enum lsched_status status = loading->on_trial ? transfer_schedule_frozen(job, *task)
                                : job->recorded
                                    ? reload_schedule_saved(loading->reload, job, task, key)
                                    : job_schedule(job, task);
    if (status != LSCHED_OK) return status;
    declared_tasks_add(&loading->declared, job, key);
    loading->starved |= loading->on_trial && job->outcome == OUTCOME_FAILED;
    return LSCHED_OK;
}

void loading_begin(struct loading *loading, struct host *host) {
    loading->hooks = (struct reload_hooks){on_schedule, on_wait, on_fetch};
    host->reload_hooks = &loading->hooks;
    host->reload_state = loading->on_trial ? RELOAD_STATE_ON_TRIAL : RELOAD_STATE_CURRENT;
}

#include "host/command/reload/generation.h"

#include "core/base/nanos.h"
#include "host/command/load.h"
#include "host/command/reload/reload.h"
#include "host/command/reload/task_transfer.h"
#include "host/job/wait.h"
#include "host/vm/interrupt.h"

static const char GUARD = 0;

static bool is_script(const struct state *state) {
    return !state->scheduler && !state_current(state);
}

/* ---- The end of loading ---- */

static void stop_declaring(struct generation *generation, struct host *host) {
    generation->loaded = true;
    identity_cache_close(host->root->vm.L, &generation->identities);
    declared_tasks_seal(&generation->declared);
}

static void take_over(struct generation *generation, struct host *host) {
    if (generation->starved)
        generation->events->failed(
            generation, "there are not enough threads, descriptors or memory for both scripts");
    generation->refused = !generation->events->loaded(generation);
    if (generation->refused)
        interrupt_script(&host->root->vm);
    else if (!generation->repeatable || generation->overran)
        host->reload_hooks = NULL;
}

static void end_loading(struct generation *generation, struct host *host) {
    if (generation->loaded) return;
    stop_declaring(generation, host);
    take_over(generation, host);
}

/* A task that `caller_runs` takes is part of the call that scheduled it. */
static void on_wait(struct reload_hooks *hooks, struct state *state, const struct wait *wait) {
    struct generation *generation = (struct generation *)hooks;
    if (!is_script(state) || state->waits.nesting || (wait && wait->caller_runs)) return;
    bool was_loading = !generation->loaded;
    if (was_loading) stop_declaring(generation, state->host);
    for (uint32_t i = 0; wait && i < wait->count; i++)
        declared_tasks_note_awaited(&generation->declared, wait->watchers[i].job);
    if (was_loading) take_over(generation, state->host);
}

/* Fetching is a wait, even if the task happens to have ended. */
static void on_fetch(struct reload_hooks *hooks, struct state *state, const struct job *job) {
    struct generation *generation = (struct generation *)hooks;
    if (!is_script(state) || state->waits.nesting) return;
    end_loading(generation, state->host);
    declared_tasks_note_awaited(&generation->declared, job);
}

/* ---- Scheduling ---- */

static enum lsched_status schedule_plainly(struct job *job, const struct lsched_task *task) {
    return job_schedule(job, task);
}

/* The tasks that a job makes from one function are different work, however alike they look. */
static enum lsched_status schedule_late(lua_State *L, struct job *job,
                                        const struct lsched_task *task, struct schedule_args args) {
    if (job->kind == LSCHED_ONCE || (job->born_in_job && !args.named))
        return schedule_plainly(job, task);
    job->extra->identity = task_identity(L, NULL, job, args);
    return job->extra->identity ? reload_schedule_late(job, task) : LSCHED_NO_MEMORY;
}

/* A script that feeds on its input for ever must not be remembered for ever. */
static bool has_overrun(const struct generation *generation) {
    enum { TASKS_PER_LOOK = 256 };
    return !generation->on_trial && generation->declared.schedules.count % TASKS_PER_LOOK == 0 &&
           nanos_now() - generation->began >= LOAD_LIMIT;
}

static enum lsched_status on_schedule(struct reload_hooks *hooks, lua_State *L, struct job *job,
                                      const struct lsched_task *task, struct schedule_args args) {
    struct generation *generation = (struct generation *)hooks;
    if (job->scheduler->virtual_clock || !generation->repeatable)
        return schedule_plainly(job, task);
    if (!is_script(job->home) || generation->loaded) return schedule_late(L, job, task, args);
    if (has_overrun(generation)) {
        generation->overran = true;
        declared_tasks_free(&generation->declared);
        end_loading(generation, job->scheduler->host);
        return schedule_plainly(job, task);
    }
    struct task_key key = {task_identity(L, &generation->identities, job, args),
                           task_schedule_key(job, args.delay)};
    if (!key.identity || !declared_tasks_reserve(L, &generation->declared)) return LSCHED_NO_MEMORY;
    enum lsched_status status =
        generation->on_trial ? transfer_schedule_frozen(job, *task) : schedule_plainly(job, task);
    if (status != LSCHED_OK) return status;
    declared_tasks_add(&generation->declared, job, key);
    generation->starved |= generation->on_trial && job->outcome == OUTCOME_FAILED;
    return LSCHED_OK;
}

/* ---- Life ---- */

/* A finaliser, so that it also comes before the host's when os.exit closes the state. */
static int announce_closing(lua_State *L) {
    struct generation **guard = lua_touserdata(L, 1), *generation = *guard;
    *guard = NULL;
    if (generation) generation->events->closing(generation);
    return 0;
}

static const struct box_type GUARD_BOX = {announce_closing, 0};

static int run(lua_State *L) {
    struct generation *generation = lua_touserdata(L, 1);
    struct host *host = load_host(L, generation->invocation, generation->stores);
    *(struct generation **)box_new(L, sizeof(void *), &GUARD_BOX) = generation;
    lua_rawsetp(L, LUA_REGISTRYINDEX, &GUARD);
    host->reload_hooks = &generation->hooks;
    host->reload_state = generation->on_trial ? RELOAD_STATE_ON_TRIAL : RELOAD_STATE_CURRENT;
    generation->events->opened(generation, host);

    load_and_call(L, host, generation->invocation);
    end_loading(generation, host);
    lua_pushboolean(L, generation->refused || script_finish(L, host));
    return 1;
}

bool generation_run(struct generation *generation) {
    generation->hooks = (struct reload_hooks){on_schedule, on_wait, on_fetch};
    return load_in_new_state(run, generation, generation->events->failed);
}

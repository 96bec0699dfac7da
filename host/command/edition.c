#include "command/edition.h"

#include "command/latecomers.h"
#include "command/legacy.h"
#include "command/load.h"
#include "command/signals.h"
#include "command/succession.h"
#include "nanos.h"
#include "runtime/interrupt.h"
#include "runtime/scheduler.h"

/* After this long every wait ends the loading, as the script may never do anything but such waits.
 */
#define PREPARATION_LIMIT (10 * LSCHED_SECOND)

static const char GUARD = 0;

static bool is_script(const struct state *state) {
    return !state->scheduler && !state->current;
}

/* A hook is no part of that, as nothing says that it will be called again after a reload. */
static bool may_have_latecomers(const struct edition *edition, const struct state *state) {
    return is_script(state) && !state->nesting && !edition->loading &&
           edition->late_calls < MOST_LATECOMERS;
}

/* ---- The end of loading ---- */

struct roundup {
    struct manifest *manifest;
    struct host *host;
    struct roll_call roll_call;
};

static int declare_offspring(lua_State *L) {
    struct roundup *roundup = lua_touserdata(L, 1);
    roll_call_take(L, &roundup->roll_call, roundup->manifest, roundup->host);
    for (uint32_t i = 0; i < roundup->roll_call.others.count; i++) {
        const struct job *job = roundup->roll_call.others.items[i];
        if (job->kind == LSCHED_ONCE) continue;
        manifest_add(L, roundup->manifest, job, 0, 0);
        manifest_confirm(roundup->manifest, job->id);
    }
    return 0;
}

/* The jobs that were part of loading will run at the next load too, so the periodic tasks that they
 * have scheduled count as the script's own. */
static void round_up_offspring(struct edition *edition, struct host *host) {
    struct roundup roundup = {&edition->manifest, host, .roll_call = {.declared = NULL}};
    state_attempt(&host->root, declare_offspring, &roundup, "list the script's tasks");
    roll_call_free(&roundup.roll_call);
}

static void end_loading(struct edition *edition, struct host *host) {
    if (!edition->loading) return;
    /* A periodic task that a job schedules just now must be in the manifest, or come after all
     * this. */
    pthread_mutex_lock(&edition->ending);
    edition->loading = false;
    if (edition->ran_jobs && edition->repeatable) round_up_offspring(edition, host);
    if (edition->starved)
        edition->events->failed(
            edition, "there are not enough threads, descriptors or memory for both scripts");
    edition->refused = !edition->events->loaded(edition);
    pthread_mutex_unlock(&edition->ending);
    edition->loaded_at = nanos_now();
    if (edition->refused)
        interrupt_script(&host->root);
    else if (!edition->repeatable || edition->overran)
        host->reload_hooks = NULL;
}

/* ---- Waits ---- */

static bool is_due_at_once(const struct job *job) {
    lsched *pool = job->scheduler->pool;
    lsched_nanos due;
    return job->kind == LSCHED_ONCE && !appointment_of(job) &&
           (!lsched_due(pool, job->id, &due) || due <= lsched_now(pool));
}

static bool is_preparation(const struct edition *edition, const struct wait *wait) {
    if (!wait || wait->parked || nanos_now() - edition->began > PREPARATION_LIMIT) return false;
    for (uint32_t i = 0; i < wait->count && !wait->caller_runs; i++)
        if (!is_due_at_once(wait->watchers[i].job)) return false;
    return wait->count > 0 || wait->errand;
}

static void on_wait(struct reload_hooks *hooks, struct state *state, const struct wait *wait) {
    struct edition *edition = (struct edition *)hooks;
    if (!edition->loading || (wait && wait->subject->virtual_clock)) return;
    if (is_preparation(edition, wait)) {
        if (wait->count > 0) edition->ran_jobs = true;
        for (uint32_t i = 0; i < wait->count; i++) heir_release(wait->watchers[i].job);
    } else if (is_script(state)) {
        end_loading(edition, state->host);
    }
}

static void on_fetch(struct reload_hooks *hooks, struct state *state, const struct job *job) {
    if (may_have_latecomers((struct edition *)hooks, state)) succession_strike_off(job);
}

/* ---- Scheduling ---- */

struct addition {
    struct manifest *manifest;
    const struct job *job;
    struct declaration declaration;
};

static int add(lua_State *L) {
    const struct addition *addition = lua_touserdata(L, 1);
    manifest_add(L, addition->manifest, addition->job, addition->declaration.delay,
                 addition->declaration.named ? 0 : 2);
    return 0;
}

static bool add_protected(lua_State *L, struct addition addition) {
    lua_pushcfunction(L, add);
    lua_pushlightuserdata(L, &addition);
    lua_pushvalue(L, addition.declaration.function);
    bool added = lua_pcall(L, 2, 0, 0) == LUA_OK;
    if (!added) lua_pop(L, 1);
    return added;
}

/* A script that feeds on its input for ever must not be remembered for ever. */
static bool gives_up_manifest(struct edition *edition, struct host *host) {
    if (edition->on_trial || nanos_now() - edition->began < LOAD_LIMIT) return false;
    manifest_free(&edition->manifest);
    edition->overran = true;
    edition->ran_jobs = false;
    end_loading(edition, host);
    return true;
}

static enum lsched_status admit(struct edition *edition, struct job *job,
                                const struct lsched_task *task) {
    if (!edition->on_trial) return lsched_schedule(job->scheduler->pool, task, &job->id);
    enum lsched_status status = heir_schedule(job, *task);
    if (status == LSCHED_OK && job->outcome == OUTCOME_FAILED) edition->starved = true;
    return status;
}

static enum lsched_status schedule_periodic(struct edition *edition, struct job *job,
                                            const struct lsched_task *task,
                                            struct declaration declaration) {
    pthread_mutex_lock(&edition->ending);
    bool held = edition->loading || edition->refused;
    bool inherits = !held && edition->awaits_late_heirs;
    enum lsched_status status =
        held       ? admit(edition, job, task)
        : inherits ? succession_schedule(&edition->manifest, job, *task, declaration)
                   : lsched_schedule(job->scheduler->pool, task, &job->id);
    pthread_mutex_unlock(&edition->ending);
    if (inherits) signals_wake();
    return status;
}

/* For a job that has no place in the manifest. */
static enum lsched_status schedule_late(struct edition *edition, struct job *job,
                                        const struct lsched_task *task,
                                        struct declaration declaration) {
    bool counts = may_have_latecomers(edition, job->home) && !edition->refused;
    if (counts && ++edition->late_calls == MOST_LATECOMERS && !edition->awaits_late_heirs)
        job->home->host->reload_hooks = NULL;
    if (job->kind != LSCHED_ONCE) return schedule_periodic(edition, job, task, declaration);
    if (counts && declaration.named) {
        if (nanos_now() - edition->loaded_at < COMEBACK_LIMIT) {
            enum lsched_status status =
                succession_schedule(&edition->manifest, job, *task, declaration);
            signals_wake();
            return status;
        }
        succession_strike_off(job);
    }
    return lsched_schedule(job->scheduler->pool, task, &job->id);
}

static enum lsched_status on_schedule(struct reload_hooks *hooks, lua_State *L, struct job *job,
                                      const struct lsched_task *task,
                                      struct declaration declaration) {
    struct edition *edition = (struct edition *)hooks;
    struct manifest *manifest = &edition->manifest;
    struct scheduler *scheduler = job->scheduler;
    if (scheduler->virtual_clock || !edition->repeatable)
        return lsched_schedule(scheduler->pool, task, &job->id);
    if (!edition->loading || !is_script(job->home))
        return schedule_late(edition, job, task, declaration);
    if (!manifest_try_add(manifest, job, declaration.delay)) {
        if (gives_up_manifest(edition, scheduler->host)) return admit(edition, job, task);
        if (!add_protected(L, (struct addition){manifest, job, declaration}))
            return LSCHED_NO_MEMORY;
    }
    enum lsched_status status = admit(edition, job, task);
    if (status == LSCHED_OK) manifest_confirm(manifest, job->id);
    return status;
}

/* ---- Life ---- */

/* A finaliser, so that it also comes before the host's when os.exit closes the state. */
static int announce_closing(lua_State *L) {
    struct edition **guard = lua_touserdata(L, 1), *edition = *guard;
    *guard = NULL;
    if (edition) edition->events->closing(edition);
    return 0;
}

static const struct box_type GUARD_BOX = {announce_closing, 0};

static int run(lua_State *L) {
    struct edition *edition = lua_touserdata(L, 1);
    struct host *host = load_host(L, edition->invocation, edition->stores);
    *(struct edition **)box_new(L, sizeof(void *), &GUARD_BOX) = edition;
    lua_rawsetp(L, LUA_REGISTRYINDEX, &GUARD);
    host->reload_hooks = &edition->hooks;
    host->standing = edition->on_trial ? STANDING_ON_TRIAL : STANDING_CURRENT;
    edition->events->opened(edition, host);

    load_and_call(L, host, edition->invocation);
    end_loading(edition, host);
    lua_pushboolean(L, edition->refused || script_finish(L, host));
    return 1;
}

bool edition_run(struct edition *edition) {
    edition->hooks = (struct reload_hooks){on_schedule, on_wait, on_fetch};
    edition->loading = true;
    pthread_mutex_init(&edition->ending, NULL);
    bool succeeded = load_in_new_state(run, edition, edition->events->failed);
    pthread_mutex_destroy(&edition->ending);
    return succeeded;
}

#include "host/command/run_task.h"

#include "host/embed/script.h"
#include "host/job/wait.h"
#include "host/reload/task_transfer.h"
#include "host/vm/interrupt.h"

#include <string.h>

static struct {
    const char *name;
    bool loaded;
    const char *_Atomic problem; /* a format for the name; NULL once the run has succeeded */
    const struct job *job;       /* only compared */
    struct run_listener listener;
} chosen;

/* ---- The run ---- */

/* What the run has scheduled and is due still runs; the rest is cancelled. */
static void shut_down(struct scheduler *scheduler, void *unused) {
    (void)unused;
    pthread_mutex_lock(&scheduler->configuring);
    struct lsched_config config = lsched_get_config(scheduler->pool);
    config.delayed_after_shutdown = config.periodic_after_shutdown = false;
    lsched_configure(scheduler->pool, &config);
    pthread_mutex_unlock(&scheduler->configuring);
    lsched_shutdown(scheduler->pool);
}

static void on_run_ended(struct run_listener *listener, const struct run_event *event) {
    static const char *const PROBLEMS[] = {[RUN_SUCCEEDED] = NULL,
                                           [RUN_FAILED] = "task \"%s\" failed",
                                           [RUN_INTERRUPTED] = "task \"%s\" was interrupted"};
    (void)listener;
    if (event->job != chosen.job) return;
    chosen.problem = PROBLEMS[event->outcome];
    if (!event->will_retry) host_each_scheduler(event->job->scheduler->host, shut_down, NULL);
}

static void start(struct job *job) {
    chosen.job = job;
    chosen.problem = "task \"%s\" was cancelled before it ran";
    chosen.listener.ended = on_run_ended;
    scheduler_listen(job->scheduler, &chosen.listener);
    job_set_paused(job, false);
    lsched_trigger(job->scheduler->pool, job->id);
    transfer_thaw(job);
}

/* ---- Choosing ---- */

/* NULL, with a problem, unless exactly one task will do. */
static struct job *choose(const struct job_list *jobs) {
    struct job *found = NULL;
    chosen.problem = "the script declares no task named \"%s\" before it ends or first waits; "
                     "sched check lists those that it does";
    for (size_t i = 0; i < jobs->count; i++) {
        struct job *job = jobs->entries[i].job;
        if (strcmp(job->name->bytes, chosen.name) != 0) continue;
        if (found || job_is_handler(job)) {
            chosen.problem = job_is_handler(job)
                                 ? "\"%s\" is a queue's handler, which runs only for a stored job"
                                 : "several tasks are named \"%s\"; give each a name of its own";
            return NULL;
        }
        found = job;
    }
    return found;
}

static int finish(lua_State *L) {
    script_finish(L, lua_touserdata(L, 1));
    return 0;
}

/* Cancels every task but the chosen one, and waits for that. Does not raise. */
static void end_loading(struct host *host) {
    if (chosen.loaded) return;
    chosen.loaded = true;
    host->reload_hooks = NULL;
    struct job_list jobs = {0};
    host_list_jobs(host, &jobs);
    struct job *job = jobs.incomplete ? NULL : choose(&jobs);
    for (size_t i = 0; i < jobs.count; i++)
        if (jobs.entries[i].job != job) job_cancel(jobs.entries[i].job, false);
    if (job) start(job);
    job_list_free(&jobs);

    lua_State *L = host->root->vm.main;
    if (!job || !lua_checkstack(L, 2)) return;
    lua_pushcfunction(L, finish);
    lua_pushlightuserdata(L, host);
    if (lua_pcall(L, 1, 0, 0) != LUA_OK) lua_pop(L, 1);
}

/* ---- Loading ---- */

static enum lsched_status on_schedule(struct reload_hooks *hooks, lua_State *L, struct job *job,
                                      const struct lsched_task *task, struct schedule_args args) {
    (void)hooks, (void)L, (void)args;
    return job->scheduler->virtual_clock ? job_schedule(job, task)
                                         : transfer_schedule_frozen(job, *task);
}

/* The task runs inside the script's first wait, before its <close> variables can close anything. */
static void on_wait(struct reload_hooks *hooks, struct state *state, const struct wait *wait) {
    (void)hooks, (void)wait;
    end_loading(state->host);
    interrupt_script(&state->vm);
}

static void on_fetch(struct reload_hooks *hooks, struct state *state, const struct job *job) {
    (void)hooks, (void)state, (void)job;
}

void run_task(lua_State *L, struct host *host, const char *name) {
    static struct reload_hooks hooks = {
        .schedule = on_schedule, .wait = on_wait, .fetch = on_fetch};
    chosen.name = name;
    chosen.problem = "there is not enough memory to run \"%s\"";
    host->reload_hooks = &hooks;
    if (!script_call(L, host)) lua_error(L);
    end_loading(host);
    if (chosen.problem) luaL_error(L, chosen.problem, name);
}

/* How a reload follows a script as it starts, so that it can later replace it. */
#ifndef HOST_JOB_RELOAD_HOOKS_H
#define HOST_JOB_RELOAD_HOOKS_H

#include "host/job/host.h"
#include "host/job/observer.h"
#include "host/job/scheduler.h"

struct wait;

/* What a scheduling call said, which its job no longer shows. */
struct schedule_args {
    int function;       /* the stack index of the script's own function, before any decorate hook */
    bool named;         /* false if the job has its default name */
    lsched_nanos delay; /* as it was given */
    bool missed_given;  /* false if the task has the default policy */
};

/* These are called in any state of the host, and do not raise. */
struct reload_hooks {
    /* In place of job_schedule. */
    enum lsched_status (*schedule)(struct reload_hooks *hooks, lua_State *L, struct job *job,
                                   const struct lsched_task *task, struct schedule_args args);

    /* Before a wait places or runs any job. It may be called twice for one wait. `wait` is NULL for
     * a poll. */
    void (*wait)(struct reload_hooks *hooks, struct state *state, const struct wait *wait);

    /* A job's result or error is being fetched. */
    void (*fetch)(struct reload_hooks *hooks, struct state *state, const struct job *job);
};

/* Tells the observer, if there is one, about a named task whose script is no longer on trial. */
static inline void reload_hooks_observe(const struct job *job) {
    struct observer *observer = job->scheduler->host->setup.observer;
    if (observer && job->kind != LSCHED_ONCE) observer->declared(job);
}

/* Gives a new job to the core, through the host's reload hooks if it has them. */
static inline enum lsched_status reload_hooks_schedule(lua_State *L, struct job *job,
                                                       const struct lsched_task *task,
                                                       struct schedule_args args) {
    struct host *host = job->home->host;
    struct reload_hooks *hooks = host->reload_hooks;
    enum lsched_status status =
        hooks ? hooks->schedule(hooks, L, job, task, args) : job_schedule(job, task);
    if (args.named && status == LSCHED_OK && host->reload_state != RELOAD_STATE_ON_TRIAL)
        reload_hooks_observe(job);
    return status;
}

#endif

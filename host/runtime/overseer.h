/* How the command follows a script as it starts, so that it can later replace it. */
#ifndef HOST_OVERSEER_H
#define HOST_OVERSEER_H

#include "runtime/host.h"
#include "runtime/observer.h"
#include "runtime/scheduler.h"
#include "runtime/wait.h"

/* What a scheduling call said, which its job no longer shows. */
struct wording {
    int function;       /* the stack index of the script's own function, before any decorate hook */
    bool named;         /* false if the job has its default name */
    lsched_nanos delay; /* as it was given */
};

/* These are called in any state of the host, and do not raise. */
struct overseer {
    /* In place of lsched_schedule. */
    enum lsched_status (*schedule)(struct overseer *overseer, lua_State *L, struct job *job,
                                   const struct lsched_task *task, struct wording wording);

    /* Before a wait places or runs any job. It may be told twice. `wait` is NULL for a poll. */
    void (*wait)(struct overseer *overseer, struct state *state, const struct wait *wait);

    /* A job's result or error is being fetched. */
    void (*fetch)(struct overseer *overseer, struct state *state, const struct job *job);
};

/* Gives a new job to the core, through the host's overseer if it has one. */
static inline enum lsched_status overseer_schedule(lua_State *L, struct job *job,
                                                   const struct lsched_task *task,
                                                   struct wording wording) {
    struct host *host = job->home->host;
    struct overseer *overseer = host->overseer;
    enum lsched_status status = overseer ? overseer->schedule(overseer, L, job, task, wording)
                                         : lsched_schedule(job->scheduler->pool, task, &job->id);
    if (wording.named && task->kind != LSCHED_ONCE && status == LSCHED_OK && host->setup.observer)
        host->setup.observer->declared(job);
    return status;
}

#endif

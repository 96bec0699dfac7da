/* Passing the tasks of a script to its next version. Any thread; no Lua call. */
#ifndef HOST_RELOAD_RELOAD_H
#define HOST_RELOAD_RELOAD_H

#include "host/reload/declared_tasks.h"
#include "host/reload/task_match.h"

/* The transfers that a reload cannot complete at once, for all the versions of one script. Its
 * owner sets `lock` and `wake`, and zeroes the rest. */
struct reload {
    pthread_mutex_t lock;
    void (*wake)(struct reload *reload); /* under the lock: have reload_advance called soon */

    struct transfer *transfers;
    uint32_t count;
    struct task_index index;
    lsched_nanos switched;
    bool waiting; /* some transfer waits for a run to end */

    /* Nothing tells which new task is the edit of one that had no name. So while such a task is in
     * its last run, no new one without a name starts. One-shots and repeating tasks are apart. */
    bool edited_run[2];
};

/* Retires the old host, which is NULL if it has closed, lets the new one's frozen tasks start, and
 * logs the outcome. False, with nothing changed, if there is not enough memory. */
bool reload_switch(struct reload *reload, struct host *old_host,
                   const struct declared_tasks *old_tasks, struct host *new_host,
                   const struct declared_tasks *new_tasks);

/* As job_schedule, for a repeating task that has an identity and comes after loading. */
enum lsched_status reload_schedule_late(struct reload *reload, struct job *job,
                                        const struct lsched_task *task);

/* As job_schedule, for a one-shot that follows `previous` in a chain; see task_chain.h. `declared`
 * is of their script. */
enum lsched_status reload_schedule_chained(struct reload *reload,
                                           const struct declared_tasks *declared,
                                           struct job *previous, struct job *job,
                                           const struct lsched_task *task);

/* As job_schedule, for a task of the first script that is `recorded`; see task_store.h. */
enum lsched_status reload_schedule_saved(struct reload *reload, struct job *job,
                                         const struct lsched_task *task, struct task_key key);

/* Completes the transfers whose old runs have ended. Returns when to call it again. */
lsched_nanos reload_advance(struct reload *reload);

/* Call before a host closes. */
void reload_forget(struct reload *reload, const struct host *host);

/* Once every host has closed. */
void reload_close(struct reload *reload);

#endif

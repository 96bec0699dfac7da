/* Where tasks are remembered across restarts, as with the command's --state. A host has one if any
 * of its jobs is `recorded`. These are called under the lock of its reload, and make no Lua call.
 */
#ifndef HOST_RELOAD_TASK_STORE_H
#define HOST_RELOAD_TASK_STORE_H

#include "host/reload/task_transfer.h"

struct task_store {
    /* For a job that succeeds no task of this process: as `attach`, and returns the transfer from
     * an earlier process. That has no successor if there is none. */
    struct transfer (*inherit)(struct job *job, struct task_key key);

    /* Before and after a job is thawed: gives it a record, and writes that. */
    void (*attach)(struct job *job, struct task_key key);
    void (*save)(struct job *job);

    /* Takes the record from a job that a reload is about to cancel. */
    void (*detach)(struct job *job, bool has_successor);

    /* Around a reload's transfers: frees the records of tasks that have ended for the new script;
     * and marks as removed those that it has not declared. */
    void (*begin_generation)(void);
    void (*end_loading)(void);

    /* Before a host closes. */
    void (*forget)(const struct host *host);
};

#endif

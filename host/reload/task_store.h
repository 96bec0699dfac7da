/* Where tasks are remembered across restarts, as with the command's --state. A host has one if any
 * of its jobs is `recorded`. These are called under the lock of its reload, and make no Lua call.
 */
#ifndef HOST_RELOAD_TASK_STORE_H
#define HOST_RELOAD_TASK_STORE_H

#include "host/reload/task_transfer.h"

struct task_store {
    /* As `attach`, for a job that succeeds no task of this process. Returns the transfer from an
     * earlier process, which has no successor if that process had no such task. */
    struct transfer (*inherit)(struct job *job, struct task_key key);

    /* Gives a job a record, before the job is thawed. */
    void (*attach)(struct job *job, struct task_key key);

    /* Writes a job's record, after the job is thawed. */
    void (*save)(struct job *job);

    /* Takes the record from a job that a reload is about to cancel, or whose chain goes on. */
    void (*detach)(struct job *job, bool has_successor);

    /* Before a reload's transfers: lets the new script claim the records of ended tasks. */
    void (*begin_generation)(void);

    /* After a reload's transfers: marks as removed the records that the script has not claimed. */
    void (*end_loading)(void);

    /* Before a host closes. */
    void (*forget)(const struct host *host);
};

#endif

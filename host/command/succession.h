/* Passing the tasks of a script to its next version. There is one estate for the process, with a
 * lock of its own: the legacies that the last reload could not settle at once. Any thread. */
#ifndef COMMAND_SUCCESSION_H
#define COMMAND_SUCCESSION_H

#include "command/manifest.h"
#include "runtime/reload_hooks.h"

/* A task that comes back later than this after a reload starts afresh, with no runs to make up. */
#define COMEBACK_LIMIT (60 * LSCHED_SECOND)

struct succession {
    const struct manifest *old_manifest, *new_manifest;
    struct host *old_host; /* NULL if it has closed */
    struct host *new_host; /* its declared tasks have been scheduled by heir_schedule */

    /* Results. */
    uint32_t kept, finished, added, removed;
    uint32_t left;          /* tasks that were not declared, and stay with the old script */
    struct text *left_name; /* of one of them, for the caller to release */
    bool awaits_late_heirs; /* later periodic tasks should go through succession_schedule */
};

/* On the new script's thread. Retires the old host and lets the new one's tasks start. False, with
 * nothing changed, if there is not enough memory. */
bool succession_switch(struct succession *succession);

/* As lsched_schedule, for a periodic task or a latecomer, after its script has loaded. */
enum lsched_status succession_schedule(const struct manifest *manifest, struct job *job,
                                       struct lsched_task task, struct declaration declaration);

/* Any latecomer with this job's name is to run at every load; see latecomers.h. */
void succession_strike_off(const struct job *job);

/* Settles the legacies whose runs have ended. Returns when to call it again. */
lsched_nanos succession_advance(void);

/* Call before a host closes. */
void succession_forget(const struct host *host);

#endif

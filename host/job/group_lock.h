/* Keeps two jobs of one `group` from running at the same instant. Placement puts a group on one
 * thread, but only among the jobs that it sees together: jobs elsewhere can schedule more members.
 *
 * A thread holds at most one group, and lets go of it whenever its job waits, so there is no
 * deadlock. */
#ifndef HOST_JOB_GROUP_LOCK_H
#define HOST_JOB_GROUP_LOCK_H

#include "host/base/text.h"

#include <pthread.h>

/* A thread's place in line. `name` is NULL unless it holds that group or is waiting for it. */
struct group_holder {
    const struct text *name;
    struct group_holder *next;
};

/* One for all of a script's groups, across its reloads. Of the holders with one name, the first in
 * line has the group. */
struct group_lock {
    pthread_mutex_t lock;
    pthread_cond_t released;
    struct group_holder *line;
};

void group_lock_init(struct group_lock *groups);

/* Blocks until the thread has the group. Call with no lock held. */
void group_lock_acquire(struct group_lock *groups, struct group_holder *holder,
                        const struct text *name);

void group_lock_release(struct group_lock *groups, struct group_holder *holder);

#endif

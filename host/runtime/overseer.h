/* How the command follows a script that is loading, so that it can later replace it. */
#ifndef HOST_OVERSEER_H
#define HOST_OVERSEER_H

#include "runtime/wait.h"

/* These are called in any state of the host, and do not raise. */
struct overseer {
    /* In place of lsched_schedule. `function` is the stack index of the job's function, and `named`
     * is false if the job has its default name. */
    enum lsched_status (*schedule)(struct overseer *overseer, lua_State *L, struct job *job,
                                   struct lsched_task task, int function, bool named);

    /* Before a wait places or runs any job. It may be told twice. `wait` is NULL for a poll. */
    void (*wait)(struct overseer *overseer, struct state *state, const struct wait *wait);
};

#endif

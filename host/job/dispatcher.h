/* The calls that host/job makes to host/dispatch, whose headers it may not include. */
#ifndef HOST_JOB_DISPATCHER_H
#define HOST_JOB_DISPATCHER_H

#include "host/job/state.h"

struct activation;

struct dispatcher {
    size_t state_size; /* of a struct dispatch_state, which starts zeroed */
    void (*close_state)(struct dispatch_state *state);

    /* These two cannot raise, and are called only while `waits.dispatches` is set. In a *turn*, the
     * waiting script runs one due task if there is one, and `served` says whether there was. */
    void (*before_wait)(struct state *root);
    void (*after_turn)(struct state *root, bool served);
    /* After a run whose captures have `stores`. False, with an error on the state's stack, if it
     * fails. */
    bool (*send_stores)(struct activation *activation);
    /* After a run on the copy at `source`, whose results are from `first` to the top and have been
     * kept. May raise. */
    void (*finish_run)(lua_State *L, struct activation *activation, int first, int source);

    /* For a chore that can run the script's code. True if it has been put off, as jobs are being
     * gathered. */
    bool (*defer_chore)(struct state *state, struct lsched_run *run);
};

#endif

/* What dispatching keeps for one state, as the home of jobs. */
#ifndef HOST_DISPATCH_DISPATCH_STATE_H
#define HOST_DISPATCH_DISPATCH_STATE_H

#include "host/dispatch/budget.h"
#include "host/dispatch/hold_back.h"

struct dispatch_state {
    struct gathering *gathering;
    uint32_t last_worker; /* counts the turns that groups have taken */
    uint64_t batches;     /* ever begun */
    /* The script parked with jobs of this scheduler that were not worth planning; or NULL. */
    const struct scheduler *unplanned;
    bool gave_up;      /* planning those began, but their captures were too large */
    bool may_be_stale; /* jobs have run here since the cached plans were checked */
    lsched_nanos checked_at;
    struct budget budget;
    struct hold_back hold_back;

    /* See logged_stores.c. */
    _Atomic(struct delivery *) deliveries;
    VECTOR(struct job *) storing;
    const struct scheduler *parked_with_run_out; /* one of its runs was lent as the script parked */
};

#endif

/* How often a failed run is tried again, and how long it backs off. */
#ifndef HOST_JOB_RETRY_H
#define HOST_JOB_RETRY_H

#include "core/lsched.h"

struct retry {
    uint32_t attempts;
    _Atomic uint32_t attempt; /* the current or next one, from 1 */
    lsched_nanos delay, max_delay;
    double factor;
};

/* Moves on to the next attempt, and has the run resume after its backoff. */
void retry_plan(struct retry *retry, struct lsched_run *run);

#endif

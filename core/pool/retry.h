/* How often a failed run is tried again, and how long it backs off. */
#ifndef CORE_POOL_RETRY_H
#define CORE_POOL_RETRY_H

#include "core/lsched.h"

/* The defaults. */
#define RETRY_DELAY LSCHED_SECOND
#define RETRY_MAX_DELAY (3600 * LSCHED_SECOND)
enum { RETRY_FACTOR = 2 };

struct retry {
    uint32_t attempts;
    _Atomic uint32_t attempt; /* the current or next one, from 1 */
    lsched_nanos delay, max_delay;
    double factor;
};

/* Moves on to the next attempt, and has the run resume after its backoff. */
void retry_plan(struct retry *retry, struct lsched_run *run);

#endif

/* Lets a pool grow past `workers`, towards `max_workers`, while its workers are blocked.
 *
 * While no worker is free, a monitor thread looks at them every few milliseconds. If fewer than
 * `workers` are not blocked, it allows extra ones to make up the number, which start on demand
 * like any other. At all other times the monitor sleeps. */
#ifndef CORE_POOL_GROWTH_H
#define CORE_POOL_GROWTH_H

#include "core/pool/pool.h"

/* Starts or wakes the monitor if no worker is free. Call under the pool's lock. */
void growth_watch(lsched *pool);

/* Ends the monitor of a drained pool. Call with no lock held. */
void growth_stop(lsched *pool);

#endif

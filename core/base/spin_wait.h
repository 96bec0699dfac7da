/* Spinning before a sleep. When two threads hand work back and forth, waking the other costs many
 * times as much as the work. A thread whose spins fail tries ever more rarely, so at ordinary
 * rates, or on one core, this costs next to nothing. */
#ifndef CORE_BASE_SPIN_WAIT_H
#define CORE_BASE_SPIN_WAIT_H

#include "core/lsched.h"

/* One thread's record of its spins. Zeroed, it is ready to try. */
struct spin_wait {
    uint16_t backoff, skips;
};

/* Call once before each sleep: whether to spin this time. */
bool spin_wait_is_due(struct spin_wait *spin);

/* False if the condition has not come about within a few microseconds, or by the deadline. */
bool spin_wait_until(struct spin_wait *spin, bool (*holds)(void *context, lsched_nanos now),
                     void *context, lsched_nanos deadline);

#endif

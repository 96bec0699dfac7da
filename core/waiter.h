/* Puts one thread to sleep until a deadline, to the microsecond, or until another rings. */
#ifndef LSCHED_WAITER_H
#define LSCHED_WAITER_H

#include "lsched.h"

struct waiter;

/* NULL if out of memory or descriptors. */
struct waiter *waiter_new(void);
void waiter_free(struct waiter *waiter);

/* One thread at a time. Returns at `deadline` on the monotonic clock, never before it unless
 * rung. A ring that came while the thread was awake ends its next sleep at once. */
void waiter_sleep(struct waiter *waiter, lsched_nanos deadline, bool precise);

/* Any thread. */
void waiter_ring(struct waiter *waiter);

#endif

/* Puts one thread to sleep until a deadline, to the microsecond, or until another wakes it. */
#ifndef CORE_BASE_WAITER_H
#define CORE_BASE_WAITER_H

#include "core/lsched.h"

struct waiter;

/* NULL if out of memory or descriptors. */
struct waiter *waiter_new(void);
void waiter_free(struct waiter *waiter);

/* One thread at a time. Returns at `deadline` on the monotonic clock, never before it unless
 * woken or a signal is handled. A wake-up that came while the thread was awake ends its next sleep
 * at once. */
void waiter_sleep(struct waiter *waiter, lsched_nanos deadline, bool precise);

/* Whether the waiter was made before a fork that made this process. Accepts NULL. */
bool waiter_is_inherited(const struct waiter *waiter);

/* Call it before sleeping on an inherited waiter, or parent and child would each swallow wake-ups
 * meant for the other. False if out of descriptors. */
bool waiter_renew(struct waiter *waiter);

/* Any thread. */
void waiter_wake(struct waiter *waiter);

#endif

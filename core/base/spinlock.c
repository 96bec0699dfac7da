#include "core/base/spinlock.h"

#include <sched.h>
#include <time.h>

enum { SPINS = 200, YIELDS = 20, NAP_NANOSECONDS = 20000 };

/* A long wait means that the holder has lost its processor. Yielding gives it back, except to a
 * holder of lower priority, which needs us to sleep. */
void spinlock_contend(struct spinlock *lock) {
    for (unsigned turn = 0; atomic_load_explicit(&lock->held, memory_order_relaxed) ||
                            atomic_exchange_explicit(&lock->held, true, memory_order_acquire);
         turn++) {
        if (turn < SPINS)
            spin_pause();
        else if (turn < SPINS + YIELDS)
            sched_yield();
        else
            nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
    }
}

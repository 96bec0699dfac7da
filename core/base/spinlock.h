/* A lock for sections that last nanoseconds. It costs one atomic exchange where a mutex costs two,
 * and a contended mutex would put a thread to sleep for far longer than the wait. Zeroed, it is
 * free. */
#ifndef CORE_BASE_SPINLOCK_H
#define CORE_BASE_SPINLOCK_H

#include <stdatomic.h>
#include <stdbool.h>

struct spinlock {
    _Atomic bool held;
};

void spinlock_contend(struct spinlock *lock);

static inline void spinlock_acquire(struct spinlock *lock) {
    if (atomic_exchange_explicit(&lock->held, true, memory_order_acquire)) spinlock_contend(lock);
}

static inline void spinlock_release(struct spinlock *lock) {
    atomic_store_explicit(&lock->held, false, memory_order_release);
}

/* Tells the processor that this is a turn of a waiting loop. */
static inline void spin_pause(void) {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

#endif

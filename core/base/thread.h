/* Starting a thread, and waiting for one. */
#ifndef CORE_BASE_THREAD_H
#define CORE_BASE_THREAD_H

#include "core/base/nanos.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>

/* As pthread_create. musl's default stack of 128 KiB is too small for Lua's deepest recursion. */
static inline int thread_start(pthread_t *thread, void *(*run)(void *), void *argument) {
    enum { LEAST_STACK = 2 << 20 };
    pthread_attr_t attributes;
    size_t size = 0;
    pthread_attr_init(&attributes);
    pthread_attr_getstacksize(&attributes, &size);
    if (size < LEAST_STACK) pthread_attr_setstacksize(&attributes, LEAST_STACK);
    int error = pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    return error;
}

/* Starts a thread with every signal blocked. False, with errno set, if it cannot. */
static inline bool thread_start_unsignalled(pthread_t *thread, void *(*run)(void *),
                                            void *argument) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = thread_start(thread, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = error;
    return error == 0;
}

/* The static initializer gives a condition the wall clock, on which thread_await would not wait. */
#undef PTHREAD_COND_INITIALIZER
static inline void thread_init_condition(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

/* False if `deadline` came first. The condition must be from thread_init_condition. */
static inline bool thread_await(pthread_cond_t *condition, pthread_mutex_t *lock,
                                lsched_nanos deadline) {
    struct timespec until = nanos_to_timespec(deadline);
    return pthread_cond_timedwait(condition, lock, &until) == 0;
}

#endif

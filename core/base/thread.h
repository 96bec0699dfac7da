/* Starting a thread, and waiting for one. */
#ifndef CORE_BASE_THREAD_H
#define CORE_BASE_THREAD_H

#include "core/base/nanos.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>

/* Starts a thread with every signal blocked. False, with errno set, if it cannot. */
static inline bool thread_start_unsignalled(pthread_t *thread, void *(*run)(void *),
                                            void *argument) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = error;
    return error == 0;
}

/* False if `deadline` came first. */
static inline bool thread_await(pthread_cond_t *condition, pthread_mutex_t *lock,
                                lsched_nanos deadline) {
    struct timespec until = nanos_to_timespec(deadline);
    return pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &until) == 0;
}

#endif

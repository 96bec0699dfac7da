/* Replaces three calls with which ThreadSanitizer would crash, hold a signal back or lose one. */
#undef _FORTIFY_SOURCE
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/select.h>

/* Debian's Lua raises and yields through this, so the shadow stack would grow until it overflowed.
 */
void __longjmp_chk(sigjmp_buf target, int value) { // NOLINT(bugprone-reserved-identifier)
    siglongjmp(target, value);
}

/* A signal that arrives just before this would be held back until it returned. libev's sets may be
 * shorter or longer than an fd_set. */
int select(int count, fd_set *reads, fd_set *writes, fd_set *errors, struct timeval *timeout) {
    struct pollfd watched[count + 1];
    nfds_t used = 0;
    for (int fd = 0; fd < count; fd++) {
        short events = (short)((reads && FD_ISSET(fd, reads) ? POLLIN : 0) |
                               (writes && FD_ISSET(fd, writes) ? POLLOUT : 0));
        if (events) watched[used++] = (struct pollfd){.fd = fd, .events = events};
    }
    struct timespec wait = {timeout ? timeout->tv_sec : 0, timeout ? timeout->tv_usec * 1000 : 0};
    if (ppoll(watched, used, timeout ? &wait : NULL, NULL) < 0) return -1;
    return pselect(count, reads, writes, errors, &(struct timespec){0}, NULL);
}

struct thread_start {
    void *(*run)(void *);
    void *argument;
    sigset_t mask;
};

static void *thread_main(void *data) {
    struct thread_start start = *(struct thread_start *)data;
    free(data);
    poll(NULL, 0, 0);
    pthread_sigmask(SIG_SETMASK, &start.mask, NULL);
    return start.run(start.argument);
}

/* ThreadSanitizer allocates a thread's pending signals in its first blocking call, and loses one
 * that arrives meanwhile. So a new thread makes such a call before it takes any signal. */
// NOLINTNEXTLINE(bugprone-reserved-identifier)
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument) {
    struct thread_start *start = malloc(sizeof *start);
    if (!start) return EAGAIN;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    *start = (struct thread_start){run, argument, before};
    int error = pthread_create(thread, attributes, thread_main, start);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) free(start);
    return error;
}

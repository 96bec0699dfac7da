/* Sends two calls that ThreadSanitizer does not intercept by way of ones that it does. */
#undef _FORTIFY_SOURCE
#include <poll.h>
#include <setjmp.h>
#include <stddef.h>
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

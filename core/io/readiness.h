/* Tells when other people's descriptors can be read or written. Any thread may call.
 *
 * libev aborts if a descriptor is closed under one of its watchers, and these can be at any time.
 * So they go in an epoll set of their own, which the I/O thread watches as one descriptor. A wait
 * costs one epoll_ctl, which also shows whether the number still means the same file. */
#ifndef CORE_IO_READINESS_H
#define CORE_IO_READINESS_H

#include "core/io/io.h"

#include <sys/queue.h>

enum ready { READY_NOT_YET, READY_NOW, READY_CLOSED };

struct ready_watcher {
    /* Set by its owner. The rest starts zeroed. */
    int fd;
    short events;                /* POLLIN or POLLOUT */
    void (*wake)(void *context); /* once `ready` is set; must not call this module */
    void *context;

    _Atomic enum ready ready;
    _Atomic bool listed;
    LIST_ENTRY(ready_watcher) link;
};

struct readiness;

/* NULL if out of memory or descriptors, or if the system has no epoll. */
struct readiness *readiness_new(struct io *io);

/* Once it has no watchers. Accepts NULL. */
void readiness_free(struct readiness *readiness);

/* False if the descriptor cannot be watched: it is closed or a regular file, or memory is short. */
bool readiness_watch(struct readiness *readiness, struct ready_watcher *watcher);
void readiness_unwatch(struct readiness *readiness, struct ready_watcher *watcher);

/* Wakes whoever is ready now, without waiting for the I/O thread. */
void readiness_dispatch(struct readiness *readiness);

/* epoll does not report a close. Call this when a watched descriptor may have been closed, and its
 * watchers are soon woken. */
void readiness_find_closed(struct readiness *readiness);

/* Asks about one descriptor, and needs none of the above. */
enum ready ready_now(int fd, short events);

#endif

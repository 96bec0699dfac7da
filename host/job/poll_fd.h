/* The descriptor behind sched.fd, for a script that is driven by someone else's event loop. */
#ifndef HOST_JOB_POLL_FD_H
#define HOST_JOB_POLL_FD_H

#include "core/lsched.h"

struct host;
struct scheduler;

/* In the root. Opens it on first use; -1, with errno set, on failure. */
int poll_fd_open(struct host *host);

/* Any thread: home may have work sooner than it had. */
void poll_fd_advance(struct scheduler *scheduler);

/* In the root, after a wait: unreadable until home next has work. */
void poll_fd_reset(struct host *host);

void poll_fd_free(struct host *host);

#endif

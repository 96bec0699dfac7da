/* A descriptor that is readable from when it is signalled until it is cleared. Nothing here blocks,
 * and it is closed on exec. Unlike libev's ev_async, it cannot abort for want of a descriptor. */
#ifndef CORE_BASE_WAKEUP_FD_H
#define CORE_BASE_WAKEUP_FD_H

#include <stdbool.h>

struct wakeup_fd {
    int read_end, write_end;
};

/* False, with errno set, if it cannot. */
bool wakeup_fd_open(struct wakeup_fd *wakeup);
void wakeup_fd_signal(const struct wakeup_fd *wakeup);
void wakeup_fd_clear(const struct wakeup_fd *wakeup);
void wakeup_fd_close(const struct wakeup_fd *wakeup);

#endif

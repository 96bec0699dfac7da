#include "core/base/wakeup_fd.h"

#include "core/base/platform.h"

#include <fcntl.h>
#include <stdint.h>
#include <unistd.h>

#ifdef PLATFORM_LINUX
#include <sys/eventfd.h>

bool wakeup_fd_open(struct wakeup_fd *wakeup) {
    wakeup->read_end = wakeup->write_end = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return wakeup->read_end >= 0;
}
#else
bool wakeup_fd_open(struct wakeup_fd *wakeup) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) return false;
    *wakeup = (struct wakeup_fd){ends[0], ends[1]};
    return true;
}
#endif

/* Eight bytes suit an eventfd and a pipe alike. A write fails only if it is readable already. */
void wakeup_fd_signal(const struct wakeup_fd *wakeup) {
    (void)!write(wakeup->write_end, &(uint64_t){1}, sizeof(uint64_t));
}

void wakeup_fd_clear(const struct wakeup_fd *wakeup) {
    uint64_t counts[16];
    while (read(wakeup->read_end, counts, sizeof counts) == sizeof counts) continue;
}

void wakeup_fd_close(const struct wakeup_fd *wakeup) {
    close(wakeup->read_end);
    if (wakeup->write_end != wakeup->read_end) close(wakeup->write_end);
}

#include "core/base/platform.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

#ifdef PLATFORM_LINUX
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* since Linux 5.14 and glibc 2.35; an older kernel refuses it */
#endif

bool wakeup_fd_open(struct wakeup_fd *wakeup_fd) {
    wakeup_fd->read_end = wakeup_fd->write_end = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return wakeup_fd->read_end >= 0;
}

unsigned long platform_swap_timer_slack(unsigned long slack) {
    int before = prctl(PR_GET_TIMERSLACK);
    prctl(PR_SET_TIMERSLACK, slack);
    return (unsigned long)before;
}

int platform_open_process(int pid) {
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

void platform_name_thread(const char *name) {
    prctl(PR_SET_NAME, name);
}

void platform_prefault(void *start, size_t size) {
    size_t skipped = (uintptr_t)start % (size_t)getpagesize();
    madvise((char *)start - skipped, size + skipped, MADV_POPULATE_WRITE);
}
#else
bool wakeup_fd_open(struct wakeup_fd *wakeup_fd) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) return false;
    *wakeup_fd = (struct wakeup_fd){ends[0], ends[1]};
    return true;
}

unsigned long platform_swap_timer_slack(unsigned long slack) {
    return slack;
}

int platform_open_process(int pid) {
    (void)pid;
    return -1;
}

void platform_name_thread(const char *name) {
    (void)name;
}

void platform_prefault(void *start, size_t size) {
    (void)start, (void)size;
}
#endif

bool platform_stack_has_room(size_t bytes) {
    /* Kept, because for the main thread it takes a reading of /proc. */
    static _Thread_local void *lowest;
    static _Thread_local size_t size;
    pthread_attr_t attributes;
    if (!lowest && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &lowest, &size);
        pthread_attr_destroy(&attributes);
    }
    size_t left = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)lowest;
    return left >= bytes || left >= size / 2;
}

/* Eight bytes suit an eventfd and a pipe alike. A write fails only if it is ringing already. */
void wakeup_fd_signal(const struct wakeup_fd *wakeup_fd) {
    (void)!write(wakeup_fd->write_end, &(uint64_t){1}, sizeof(uint64_t));
}

void wakeup_fd_clear(const struct wakeup_fd *wakeup_fd) {
    uint64_t rings[16];
    while (read(wakeup_fd->read_end, rings, sizeof rings) == sizeof rings) continue;
}

void wakeup_fd_close(const struct wakeup_fd *wakeup_fd) {
    close(wakeup_fd->read_end);
    if (wakeup_fd->write_end != wakeup_fd->read_end) close(wakeup_fd->write_end);
}

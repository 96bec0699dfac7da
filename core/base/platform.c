#include "core/base/platform.h"

#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

#ifdef PLATFORM_LINUX
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* since Linux 5.14 and glibc 2.35; an older kernel refuses it */
#endif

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

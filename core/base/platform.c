#include "core/base/platform.h"

#include <limits.h>
#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

#ifdef PLATFORM_LINUX
#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

/* The text is empty if the file cannot be read. */
static void read_text(const char *path, char *text, size_t size) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);
    text[length < 0 ? 0 : length] = '\0';
    if (fd >= 0) close(fd);
}

int platform_thread_id(void) {
    return (int)syscall(SYS_gettid);
}

bool platform_thread_is_blocked(int thread_id) {
    char path[64], text[64], *rest;
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread_id);
    read_text(path, text, sizeof text);
    if (strstr(text, ") R ")) return false;

    /* A call's number and arguments. Conditions and semaphores use another futex operation. */
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", thread_id);
    read_text(path, text, sizeof text);
    if (strtol(text, &rest, 10) != SYS_futex) return !strstr(text, "running");
    const char *operation = strchr(rest + 1, ' ');
    return !operation || strtol(operation, NULL, 16) != FUTEX_WAIT_PRIVATE;
}

/* The file holds a quota and its period, or "max" and a period. */
static long quota_of_group(const char *mount, const char *group) {
    char path[PATH_MAX], text[64], *rest;
    if (snprintf(path, sizeof path, "%s%s/cpu.max", mount, group) >= PATH_MAX) return LONG_MAX;
    read_text(path, text, sizeof text);
    long quota = strtol(text, &rest, 10), period = strtol(rest, NULL, 10);
    return quota > 0 && period > 0 ? (quota - 1) / period + 1 : LONG_MAX;
}

/* Every group above this process's own limits it too. */
long platform_cpu_quota(const char *mount) {
    char groups[PATH_MAX];
    read_text("/proc/self/cgroup", groups, sizeof groups);
    long least = quota_of_group(mount, "");
    char *group = strstr(groups, "0::/");
    if (!group) return least;
    group += strlen("0::");
    for (char *end = strchrnul(group, '\n'); end > group; end = strrchr(group, '/')) {
        *end = '\0';
        long quota = quota_of_group(mount, group);
        if (quota < least) least = quota;
    }
    return least;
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

int platform_thread_id(void) {
    return 0;
}

bool platform_thread_is_blocked(int thread_id) {
    (void)thread_id;
    return true;
}

long platform_cpu_quota(const char *mount) {
    (void)mount;
    return LONG_MAX;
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

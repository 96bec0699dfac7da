#include "core/base/platform.h"

#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/resource.h>
#include <unistd.h>

#ifdef __GLIBC__
enum { IS_GLIBC = true };
#else
enum { IS_GLIBC = false };
#endif

#ifdef PLATFORM_LINUX
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* since Linux 5.14 and glibc 2.35; an older kernel refuses it */
#endif

#ifndef SYS_close_range
#define SYS_close_range (SYS_pidfd_open + 2) /* since Linux 5.9 */
#endif

/* So that the kernel's headers are not needed. */
enum { FUTEX_WAIT_PRIVATE = 128 };

static bool close_range_from(int first) {
    return syscall(SYS_close_range, first, UINT_MAX, 0) == 0;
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

    /* A call's number and arguments. */
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", thread_id);
    read_text(path, text, sizeof text);
    if (strtol(text, &rest, 10) != SYS_futex) return !strstr(text, "running");
    strtoull(rest, &rest, 16);
    if (strtoull(rest, &rest, 16) != FUTEX_WAIT_PRIVATE) return true;
    /* In glibc, only a mutex uses this futex operation. In musl, a mutex is told by the value that
     * it awaits, which has the sign bit and a few low bits set. */
    if (IS_GLIBC) return false;
    int awaited = (int)strtoull(rest, NULL, 16);
    return awaited >= -1 || awaited == INT_MIN;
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
static bool close_range_from(int first) {
    (void)first;
    return false;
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

void platform_close_from(int first) {
    if (close_range_from(first)) return;
    for (long fd = sysconf(_SC_OPEN_MAX); --fd >= first;) close((int)fd);
}

void platform_trim_heap(void) {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

/* musl reports only the part of the main thread's stack that has been used so far. */
static void extend_main_stack(void **lowest, size_t *size) {
    struct rlimit limit;
    if (IS_GLIBC || platform_thread_id() != getpid() || getrlimit(RLIMIT_STACK, &limit) != 0)
        return;
    /* Up to a quarter of the limit holds the arguments and the environment. */
    size_t usable = (limit.rlim_cur < INT_MAX ? limit.rlim_cur : INT_MAX) / 4 * 3;
    *lowest = (char *)*lowest + *size - usable;
    *size = usable;
}

bool platform_stack_has_room(size_t bytes) {
    /* Kept, because for the main thread it takes a reading of /proc. */
    static _Thread_local void *lowest;
    static _Thread_local size_t size;
    pthread_attr_t attributes;
    if (!lowest && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &lowest, &size);
        pthread_attr_destroy(&attributes);
        extend_main_stack(&lowest, &size);
    }
    size_t left = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)lowest;
    return left >= bytes || left >= size / 2;
}

/* What Linux does better, each with a POSIX way beside it. Define LSCHED_POSIX to use those. */
#ifndef CORE_BASE_PLATFORM_H
#define CORE_BASE_PLATFORM_H

#include <stdbool.h>
#include <stddef.h>
#include <unistd.h> /* for __GLIBC__ */

#if defined(__linux__) && !defined(LSCHED_POSIX)
#define PLATFORM_LINUX
#define PLATFORM_COARSE_CLOCK CLOCK_MONOTONIC_COARSE
#else
#define PLATFORM_COARSE_CLOCK CLOCK_MONOTONIC
#endif

/* A thread-local variable that a signal handler can read. With any model but initial-exec, glibc
 * may call malloc to read one. musl never does, and it refuses to load a module that has this
 * model. */
#ifdef __GLIBC__
#define PLATFORM_SIGNAL_SAFE_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#else
#define PLATFORM_SIGNAL_SAFE_THREAD_LOCAL _Thread_local
#endif

/* Whether posix_spawn can close the descriptors that a program should not inherit. */
#if __GLIBC__ > 2 || __GLIBC_MINOR__ >= 34
#define PLATFORM_SPAWN_CLOSES 1
#else
#define PLATFORM_SPAWN_CLOSES 0
#endif

/* Closes that descriptor and all above it. Safe between fork and exec. */
void platform_close_from(int first);

/* Gives unused memory back to the system, where malloc does not do so by itself. */
void platform_trim_heap(void);

/* Sets by how many nanoseconds the kernel may put this thread's timers off, and returns what it
 * was. */
unsigned long platform_swap_timer_slack(unsigned long slack);

/* A close-on-exec descriptor that is readable once that child has exited, or else -1. */
int platform_open_process(int pid);

/* Whether this thread's stack has that many bytes left, or at least half of a smaller one. */
bool platform_stack_has_room(size_t bytes);

/* Maps in memory that is about to be written. One call is cheaper than a fault for each page. */
void platform_prefault(void *start, size_t size);

/* The kernel's number for this thread. */
int platform_thread_id(void);

/* Whether the thread waits for something other than a CPU or a mutex. True if that cannot be told.
 */
bool platform_thread_is_blocked(int thread_id);

/* How many CPUs, rounded up, this process may use by the cgroup v2 hierarchy that is mounted there.
 * LONG_MAX if there is no limit. */
long platform_cpu_quota(const char *mount);

/* Names the calling thread. The name has at most 15 bytes. */
void platform_name_thread(const char *name);

#endif

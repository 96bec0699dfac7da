#include "host/command/log/log_writer.h"

#include "core/base/nanos.h"
#include "core/base/platform.h"
#include "core/base/thread.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BACKLOG_LIMIT = 16 << 20 };
#define WAIT_BUDGET (10 * LSCHED_MILLISECOND) /* in each second */
#define GATHERING_TIME LSCHED_MILLISECOND
#define STALLED_AFTER (3 * LSCHED_SECOND)

struct buffer {
    char *bytes;
    size_t size, capacity;
};

static struct {
    lsched_nanos (*when_idle)(void);
    pthread_mutex_t lock;
    pthread_cond_t work, progress;
    struct buffer waiting;
    _Atomic uint64_t taken, written; /* bytes; changed under the lock */
    lsched_nanos budget, budget_renewed;
    bool is_flooded;   /* the budget is spent, so nobody waits for a line */
    bool is_inherited; /* a forked child has no thread, and may find the lock taken for good */
    pthread_t thread;
    bool started, idle_wanted, closed;
} log_writer = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* ---- The thread ---- */

/* A pipe keeps a write of up to PIPE_BUF apart from those of others. */
static size_t first_lines(const char *bytes, size_t size) {
    if (size <= PIPE_BUF) return size;
    const char *last = memrchr(bytes, '\n', PIPE_BUF);
    return last ? (size_t)(last + 1 - bytes) : PIPE_BUF;
}

/* Returns how much is dealt with. If stderr is closed or broken, that is all of it. */
static size_t write_some(const char *bytes, size_t size) {
    ssize_t written = write(STDERR_FILENO, bytes, first_lines(bytes, size));
    if (written >= 0) return (size_t)written;
    if (errno != EAGAIN && errno != EINTR) return size;
    poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, -1);
    return 0;
}

/* Called with the lock, and lets go of it while it writes. */
static void write_waiting(void) {
    struct buffer batch = log_writer.waiting;
    log_writer.waiting = (struct buffer){0};
    for (size_t done = 0; done < batch.size;) {
        pthread_mutex_unlock(&log_writer.lock);
        size_t size = write_some(batch.bytes + done, batch.size - done);
        pthread_mutex_lock(&log_writer.lock);
        done += size;
        log_writer.written += size;
        pthread_cond_broadcast(&log_writer.progress);
    }
    free(batch.bytes);
}

/* Sleeps without the lock: to wake this thread for each line would cost more than the line. */
static void gather_lines(void) {
    pthread_mutex_unlock(&log_writer.lock);
    nanosleep(&(struct timespec){.tv_nsec = GATHERING_TIME}, NULL);
    pthread_mutex_lock(&log_writer.lock);
}

/* Called with the lock, and lets go of it meanwhile. */
static void idle(void) {
    log_writer.idle_wanted = false;
    pthread_mutex_unlock(&log_writer.lock);
    lsched_nanos until = log_writer.when_idle();
    pthread_mutex_lock(&log_writer.lock);
    if (!log_writer.waiting.size && !log_writer.idle_wanted && !log_writer.closed)
        thread_await(&log_writer.work, &log_writer.lock, until);
}

static void *keep_writing(void *unused) {
    platform_name_thread("sched-log");
    pthread_mutex_lock(&log_writer.lock);
    while (!log_writer.closed) {
        log_writer.waiting.size ? write_waiting() : idle();
        if (log_writer.is_flooded && log_writer.waiting.size < PIPE_BUF) gather_lines();
    }
    pthread_mutex_unlock(&log_writer.lock);
    return unused;
}

/* ---- Everybody else ---- */

static void note_fork(void) {
    log_writer.is_inherited = true;
}

void log_writer_open(lsched_nanos (*when_idle)(void)) {
    thread_init_condition(&log_writer.work);
    thread_init_condition(&log_writer.progress);
    log_writer.when_idle = when_idle;
    pthread_atfork(NULL, NULL, note_fork);
}

bool log_writer_is_inherited(void) {
    return log_writer.is_inherited;
}

static void wake_thread(void) {
    if (!log_writer.started && !log_writer.closed)
        log_writer.started = thread_start_unsignalled(&log_writer.thread, keep_writing, NULL);
    pthread_cond_signal(&log_writer.work);
}

static bool append(struct buffer *buffer, const char *bytes, size_t size) {
    if (buffer->size + size > buffer->capacity) {
        size_t capacity = buffer->size * 2 + size;
        char *grown = realloc(buffer->bytes, capacity);
        if (!grown) return false;
        buffer->bytes = grown;
        buffer->capacity = capacity;
    }
    memcpy(buffer->bytes + buffer->size, bytes, size);
    buffer->size += size;
    return true;
}

static bool write_now(const char *lines, size_t size) {
    flockfile(stderr);
    for (size_t done = 0; done < size;) done += write_some(lines + done, size - done);
    funlockfile(stderr);
    return true;
}

bool log_writer_put(const char *lines, size_t size) {
    if (log_writer_is_inherited()) return write_now(lines, size);
    pthread_mutex_lock(&log_writer.lock);
    wake_thread();
    bool has_thread = log_writer.started,
         taken = has_thread && append(&log_writer.waiting, lines, size);
    if (taken) log_writer.taken += size;
    pthread_mutex_unlock(&log_writer.lock);
    return has_thread ? taken : write_now(lines, size);
}

bool log_writer_is_full(void) {
    uint64_t written = log_writer.written;
    return log_writer.taken - written >= BACKLOG_LIMIT;
}

/* With the lock. It takes the whole budget, and gives back what is left. */
static void await_written(lsched_nanos until) {
    log_writer.budget = 0;
    for (uint64_t goal = log_writer.taken; log_writer.written < goal && nanos_now() < until;)
        thread_await(&log_writer.progress, &log_writer.lock, until);
    lsched_nanos left = until - nanos_now();
    if (left > log_writer.budget) log_writer.budget = left;
    log_writer.is_flooded = log_writer.budget == 0;
}

void log_writer_keep_order(void) {
    if (log_writer_is_inherited()) return;
    lsched_nanos began = nanos_now();
    pthread_mutex_lock(&log_writer.lock);
    if (began - log_writer.budget_renewed >= LSCHED_SECOND) {
        log_writer.budget = WAIT_BUDGET;
        log_writer.budget_renewed = began;
        log_writer.is_flooded = false;
    }
    if (log_writer.budget > 0) await_written(began + log_writer.budget);
    pthread_mutex_unlock(&log_writer.lock);
}

void log_writer_request_idle(void) {
    pthread_mutex_lock(&log_writer.lock);
    log_writer.idle_wanted = true;
    wake_thread();
    pthread_mutex_unlock(&log_writer.lock);
}

void log_writer_close(lsched_nanos limit) {
    lsched_nanos deadline = nanos_after(nanos_now(), limit);
    pthread_mutex_lock(&log_writer.lock);
    for (uint64_t goal = log_writer.taken; log_writer.written < goal;) {
        lsched_nanos until = nanos_min(deadline, nanos_now() + STALLED_AFTER);
        if (!thread_await(&log_writer.progress, &log_writer.lock, until)) break;
    }
    bool joinable =
        log_writer.started && !log_writer.closed && log_writer.written == log_writer.taken;
    log_writer.closed = true;
    pthread_cond_signal(&log_writer.work);
    pthread_mutex_unlock(&log_writer.lock);
    if (joinable) pthread_join(log_writer.thread, NULL);
}

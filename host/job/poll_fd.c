#include "host/job/poll_fd.h"

#include "core/base/nanos.h"
#include "core/base/platform.h"
#include "core/base/wakeup_fd.h"
#include "host/job/host.h"
#include "host/job/job_table.h"
#include "host/job/scheduler.h"

#include <stdlib.h>
#include <unistd.h>

/* Any instant that has passed. Not 0, which would disarm a timerfd. */
#define AT_ONCE 1

struct poll_fd {
    pthread_mutex_t lock; /* taken after the host's, if both are */
    _Atomic lsched_nanos at;
    int fd;
    struct wakeup_fd wakeup_fd; /* these two stand in for a timerfd */
    lsched *timers;
    lsched_id timer;
};

/* ---- A descriptor that turns readable at `at` ---- */

#ifdef PLATFORM_LINUX
#include <sys/timerfd.h>

static bool open_descriptor(struct poll_fd *poll_fd) {
    return (poll_fd->fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) >= 0;
}

static void arm(struct poll_fd *poll_fd) {
    lsched_nanos at = poll_fd->at == LSCHED_NEVER ? 0 : poll_fd->at;
    struct itimerspec when = {.it_value = nanos_to_timespec(at)};
    timerfd_settime(poll_fd->fd, TFD_TIMER_ABSTIME, &when, NULL);
}

static void close_descriptor(struct poll_fd *poll_fd) {
    close(poll_fd->fd);
}
#else
static bool open_descriptor(struct poll_fd *poll_fd) {
    if (!wakeup_fd_open(&poll_fd->wakeup_fd)) return false;
    poll_fd->fd = poll_fd->wakeup_fd.read_end;
    return true;
}

static void go_off(void *data, struct lsched_run *run) {
    struct poll_fd *poll_fd = data;
    pthread_mutex_lock(&poll_fd->lock);
    if (poll_fd->timer == run->id) wakeup_fd_signal(&poll_fd->wakeup_fd);
    pthread_mutex_unlock(&poll_fd->lock);
}

static void arm(struct poll_fd *poll_fd) {
    lsched_cancel(poll_fd->timers, poll_fd->timer);
    wakeup_fd_clear(&poll_fd->wakeup_fd);
    lsched_nanos delay = poll_fd->at - nanos_now();
    poll_fd->timer = delay > 0 ? lsched_after(poll_fd->timers, delay, go_off, poll_fd) : 0;
    if (!poll_fd->timer) wakeup_fd_signal(&poll_fd->wakeup_fd);
}

static void close_descriptor(struct poll_fd *poll_fd) {
    wakeup_fd_close(&poll_fd->wakeup_fd);
}
#endif

/* ---- When that is ---- */

/* The end of all work counts as work, so that a loop can learn that it may stop. */
static lsched_nanos next_work(struct scheduler *scheduler) {
    lsched *pool = scheduler->pool;
    if (job_table_has_ended(scheduler->host->root->job_table) && lsched_is_idle(pool))
        return AT_ONCE;
    if (scheduler_status(scheduler) != lsched_state(pool)) return AT_ONCE;
    lsched_nanos due = lsched_home_due(pool);
    if (!scheduler->virtual_clock) return due;
    return due <= lsched_now(pool) ? AT_ONCE : LSCHED_NEVER;
}

void poll_fd_advance(struct scheduler *scheduler) {
    struct poll_fd *poll_fd = scheduler->host->poll_fd;
    if (!poll_fd || scheduler->host->closing) return;
    pthread_mutex_lock(&poll_fd->lock);
    lsched_nanos at = next_work(scheduler);
    if (at < poll_fd->at) {
        poll_fd->at = at;
        arm(poll_fd);
    }
    pthread_mutex_unlock(&poll_fd->lock);
}

void poll_fd_reset(struct host *host) {
    struct poll_fd *poll_fd = host->poll_fd;
    if (!poll_fd) return;
    pthread_mutex_lock(&poll_fd->lock);
    lsched_nanos at = LSCHED_NEVER;
    for (struct scheduler *each = host->schedulers; each; each = each->next)
        at = nanos_min(at, next_work(each));
    if (at != poll_fd->at) {
        poll_fd->at = at;
        arm(poll_fd);
    }
    pthread_mutex_unlock(&poll_fd->lock);
}

int poll_fd_open(struct host *host) {
    if (host->poll_fd) return host->poll_fd->fd;
    struct poll_fd *poll_fd = malloc(sizeof *poll_fd);
    if (!poll_fd) return -1;
    *poll_fd = (struct poll_fd){
        .lock = PTHREAD_MUTEX_INITIALIZER, .at = LSCHED_NEVER, .timers = host->timers};
    if (!open_descriptor(poll_fd)) {
        free(poll_fd);
        return -1;
    }
    host->poll_fd = poll_fd;
    poll_fd_reset(host);
    return poll_fd->fd;
}

void poll_fd_free(struct host *host) {
    if (!host->poll_fd) return;
    close_descriptor(host->poll_fd);
    pthread_mutex_destroy(&host->poll_fd->lock);
    free(host->poll_fd);
    host->poll_fd = NULL;
}

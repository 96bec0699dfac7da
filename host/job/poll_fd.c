#include "host/job/poll_fd.h"

#include "core/base/nanos.h"
#include "core/base/platform.h"
#include "host/job/host.h"
#include "host/job/scheduler.h"

#include <stdlib.h>
#include <unistd.h>

/* Any instant that has passed. Not 0, which would disarm a timerfd. */
#define AT_ONCE 1

struct alarm {
    pthread_mutex_t lock; /* taken after the host's, if both are */
    _Atomic lsched_nanos at;
    int fd;
    struct doorbell doorbell; /* these two stand in for a timerfd */
    lsched *timers;
    lsched_id timer;
};

/* ---- A descriptor that turns readable at `at` ---- */

#ifdef PLATFORM_LINUX
#include <sys/timerfd.h>

static bool open_descriptor(struct alarm *alarm) {
    return (alarm->fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) >= 0;
}

static void arm(struct alarm *alarm) {
    lsched_nanos at = alarm->at == LSCHED_NEVER ? 0 : alarm->at;
    struct itimerspec when = {.it_value = nanos_to_timespec(at)};
    timerfd_settime(alarm->fd, TFD_TIMER_ABSTIME, &when, NULL);
}

static void close_descriptor(struct alarm *alarm) {
    close(alarm->fd);
}
#else
static bool open_descriptor(struct alarm *alarm) {
    if (!doorbell_open(&alarm->doorbell)) return false;
    alarm->fd = alarm->doorbell.read_end;
    return true;
}

static void go_off(void *data, struct lsched_run *run) {
    struct alarm *alarm = data;
    pthread_mutex_lock(&alarm->lock);
    if (alarm->timer == run->id) doorbell_ring(&alarm->doorbell);
    pthread_mutex_unlock(&alarm->lock);
}

static void arm(struct alarm *alarm) {
    lsched_cancel(alarm->timers, alarm->timer);
    doorbell_silence(&alarm->doorbell);
    lsched_nanos delay = alarm->at - nanos_now();
    alarm->timer = delay > 0 ? lsched_after(alarm->timers, delay, go_off, alarm) : 0;
    if (!alarm->timer) doorbell_ring(&alarm->doorbell);
}

static void close_descriptor(struct alarm *alarm) {
    doorbell_close(&alarm->doorbell);
}
#endif

/* ---- When that is ---- */

/* The end of all work counts as work, so that a loop can learn that it may stop. */
static lsched_nanos next_work(struct scheduler *scheduler) {
    lsched *pool = scheduler->pool;
    if (household_has_ended(&scheduler->host->root.household) && lsched_is_idle(pool))
        return AT_ONCE;
    if (scheduler_status(scheduler) != lsched_state(pool)) return AT_ONCE;
    lsched_nanos due = lsched_home_due(pool);
    if (!scheduler->virtual_clock) return due;
    return due <= lsched_now(pool) ? AT_ONCE : LSCHED_NEVER;
}

void alarm_notice(struct scheduler *scheduler) {
    struct alarm *alarm = scheduler->host->alarm;
    if (!alarm || scheduler->host->closing) return;
    pthread_mutex_lock(&alarm->lock);
    lsched_nanos at = next_work(scheduler);
    if (at < alarm->at) {
        alarm->at = at;
        arm(alarm);
    }
    pthread_mutex_unlock(&alarm->lock);
}

void alarm_reset(struct host *host) {
    struct alarm *alarm = host->alarm;
    if (!alarm) return;
    pthread_mutex_lock(&alarm->lock);
    lsched_nanos at = LSCHED_NEVER;
    for (struct scheduler *each = host->schedulers; each; each = each->next)
        at = nanos_min(at, next_work(each));
    if (at != alarm->at) {
        alarm->at = at;
        arm(alarm);
    }
    pthread_mutex_unlock(&alarm->lock);
}

int alarm_descriptor(struct host *host) {
    if (host->alarm) return host->alarm->fd;
    struct alarm *alarm = malloc(sizeof *alarm);
    if (!alarm) return -1;
    *alarm = (struct alarm){
        .lock = PTHREAD_MUTEX_INITIALIZER, .at = LSCHED_NEVER, .timers = host->service};
    if (!open_descriptor(alarm)) {
        free(alarm);
        return -1;
    }
    host->alarm = alarm;
    alarm_reset(host);
    return alarm->fd;
}

void alarm_free(struct host *host) {
    if (!host->alarm) return;
    close_descriptor(host->alarm);
    pthread_mutex_destroy(&host->alarm->lock);
    free(host->alarm);
    host->alarm = NULL;
}

#include "core/calendar/clock_change.h"

#include "core/base/platform.h"
#include "core/calendar/wall_clock.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

struct steps {
    int timer;
    struct wakeup_fd wakeup_fd;
};

struct clock_watch {
    struct steps steps;
    void (*on_change)(void *context);
    void *context;
    uint64_t changes;
    _Atomic bool stopping;
    pthread_t thread;
};

#ifdef PLATFORM_LINUX
#include <sys/timerfd.h>

/* The timer never expires. The kernel fails its read when the clock is set or the machine wakes. */
static bool steps_open(struct steps *steps) {
    static const struct itimerspec NEVER = {
        .it_value.tv_sec = sizeof(time_t) > sizeof(int32_t) ? (time_t)INT64_MAX : INT32_MAX};
    if ((steps->timer = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC)) < 0) return false;
    if (!timerfd_settime(steps->timer, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &NEVER, NULL))
        return true;
    close(steps->timer);
    return false;
}

static bool steps_await(const struct steps *steps) {
    uint64_t expirations;
    return read(steps->timer, &expirations, sizeof expirations) > 0 || errno == ECANCELED ||
           errno == EINTR;
}

static void steps_interrupt(const struct steps *steps) {
    timerfd_settime(steps->timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
}

static void steps_close(const struct steps *steps) {
    close(steps->timer);
}
#else
#include <poll.h>

enum { LOOK_EVERY_MILLISECONDS = 1000 };

static bool steps_open(struct steps *steps) {
    return wakeup_fd_open(&steps->wakeup_fd);
}

static bool steps_await(const struct steps *steps) {
    struct pollfd wakeup = {.fd = steps->wakeup_fd.read_end, .events = POLLIN};
    return poll(&wakeup, 1, LOOK_EVERY_MILLISECONDS) >= 0 || errno == EINTR;
}

static void steps_interrupt(const struct steps *steps) {
    wakeup_fd_signal(&steps->wakeup_fd);
}

static void steps_close(const struct steps *steps) {
    wakeup_fd_close(&steps->wakeup_fd);
}
#endif

static void *keep_watch(void *data) {
    struct clock_watch *watch = data;
    platform_name_thread("sched-clock");
    while (steps_await(&watch->steps) && !watch->stopping) {
        uint64_t changes = wall_clock_changes();
        if (changes != watch->changes) watch->on_change(watch->context);
        watch->changes = changes;
    }
    return NULL;
}

struct clock_watch *clock_watch_start(void (*on_change)(void *context), void *context) {
    struct clock_watch *watch = calloc(1, sizeof *watch);
    if (watch && steps_open(&watch->steps)) {
        watch->on_change = on_change;
        watch->context = context;
        sigset_t all, before;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        int error = pthread_create(&watch->thread, NULL, keep_watch, watch);
        pthread_sigmask(SIG_SETMASK, &before, NULL);
        if (!error) return watch;
        steps_close(&watch->steps);
        errno = error;
    }
    free(watch);
    return NULL;
}

void clock_watch_stop(struct clock_watch *watch) {
    if (!watch) return;
    watch->stopping = true;
    steps_interrupt(&watch->steps);
    pthread_join(watch->thread, NULL);
    steps_close(&watch->steps);
    free(watch);
}

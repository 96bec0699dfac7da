#include "core/io/clock_change.h"

#include "core/base/platform.h"

#include <errno.h>
#include <stdint.h>
#include <unistd.h>

#ifdef PLATFORM_LINUX
#include <sys/timerfd.h>

/* The timer never expires. The kernel fails its read when the clock is set or the machine wakes. */
static void on_timer(struct ev_loop *loop, ev_io *timer, int events) {
    (void)loop, (void)events;
    const struct clock_watch *watch = timer->data;
    (void)!read(timer->fd, &(uint64_t){0}, sizeof(uint64_t));
    watch->on_change(watch->context);
}

static int open_timer(struct clock_watch *watch) {
    static const struct itimerspec NEVER = {
        .it_value.tv_sec = sizeof(time_t) > sizeof(int32_t) ? (time_t)INT64_MAX : INT32_MAX};
    int fd = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK);
    if (fd < 0) return errno;
    ev_io_init(&watch->watcher.io, on_timer, fd, EV_READ);
    if (timerfd_settime(fd, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &NEVER, NULL) == 0)
        return 0;
    close(fd);
    return errno;
}

static void start(void *context) {
    struct clock_watch *watch = context;
    ev_io_start(io_loop(watch->io), &watch->watcher.io);
}

static void stop(void *context) {
    struct clock_watch *watch = context;
    io_close(io_loop(watch->io), &watch->watcher.io);
}
#else
static void on_timer(struct ev_loop *loop, ev_timer *timer, int events) {
    (void)loop, (void)events;
    const struct clock_watch *watch = timer->data;
    watch->on_change(watch->context);
}

static int open_timer(struct clock_watch *watch) {
    ev_timer_init(&watch->watcher.timer, on_timer, 1, 1);
    return 0;
}

static void start(void *context) {
    struct clock_watch *watch = context;
    ev_timer_start(io_loop(watch->io), &watch->watcher.timer);
}

static void stop(void *context) {
    struct clock_watch *watch = context;
    ev_timer_stop(io_loop(watch->io), &watch->watcher.timer);
}
#endif

int clock_watch_start(struct clock_watch *watch, struct io *io, void (*on_change)(void *context),
                      void *context) {
    if (watch->started_in) return 0;
    *watch = (struct clock_watch){on_change, context, io, .start = {.run = start, watch}};
    int error = io_start(io);
    if (error || (error = open_timer(watch))) return error;
    watch->watcher.w.data = watch;
    watch->started_in = getpid();
    io_post(io, &watch->start);
    return 0;
}

void clock_watch_stop(struct clock_watch *watch) {
    if (watch->started_in == getpid()) io_call(watch->io, stop, watch);
}

#include "calendar/steps.h"

#include <errno.h>
#include <stdint.h>
#include <unistd.h>

#ifdef PLATFORM_LINUX
#include <sys/timerfd.h>

/* The timer never expires. The kernel fails its read when the clock is set or the machine wakes. */
bool steps_open(struct steps *steps) {
    static const struct itimerspec NEVER = {
        .it_value.tv_sec = sizeof(time_t) > sizeof(int32_t) ? (time_t)INT64_MAX : INT32_MAX};
    if ((steps->timer = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC)) < 0) return false;
    if (!timerfd_settime(steps->timer, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &NEVER, NULL))
        return true;
    close(steps->timer);
    return false;
}

bool steps_await(const struct steps *steps) {
    uint64_t expirations;
    return read(steps->timer, &expirations, sizeof expirations) > 0 || errno == ECANCELED ||
           errno == EINTR;
}

void steps_interrupt(const struct steps *steps) {
    timerfd_settime(steps->timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
}

void steps_close(const struct steps *steps) {
    close(steps->timer);
}
#else
#include <poll.h>

enum { LOOK_EVERY_MILLISECONDS = 1000 };

bool steps_open(struct steps *steps) {
    return doorbell_open(&steps->doorbell);
}

bool steps_await(const struct steps *steps) {
    struct pollfd bell = {.fd = steps->doorbell.read_end, .events = POLLIN};
    return poll(&bell, 1, LOOK_EVERY_MILLISECONDS) >= 0 || errno == EINTR;
}

void steps_interrupt(const struct steps *steps) {
    doorbell_ring(&steps->doorbell);
}

void steps_close(const struct steps *steps) {
    doorbell_close(&steps->doorbell);
}
#endif

/* Preloaded, this gives one process a wall clock that it can set: require "wall_clock" returns
 * step(seconds [, silently]). Unless silently, the timer is cancelled as the kernel would do it. */
#include <errno.h>
#include <lauxlib.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

static _Atomic time_t offset;
static atomic_int timer = -1;
static atomic_bool cancelled;

int clock_gettime(clockid_t clock, struct timespec *now) {
    int status = (int)syscall(SYS_clock_gettime, clock, now);
    if (clock == CLOCK_REALTIME) now->tv_sec += offset;
    return status;
}

int timerfd_settime(int fd, int flags, const struct itimerspec *value, struct itimerspec *old) {
    if (flags & TFD_TIMER_CANCEL_ON_SET) timer = fd;
    return (int)syscall(SYS_timerfd_settime, fd, flags, value, old);
}

ssize_t read(int fd, void *buffer, size_t size) {
    ssize_t count = syscall(SYS_read, fd, buffer, size);
    if (fd != timer || !atomic_exchange(&cancelled, false)) return count;
    errno = ECANCELED;
    return -1;
}

static int step(lua_State *L) {
    offset += luaL_checkinteger(L, 1);
    if (lua_toboolean(L, 2)) return 0;
    cancelled = true;
    timerfd_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
    return 0;
}

int luaopen_wall_clock(lua_State *L) {
    lua_pushcfunction(L, step);
    return 1;
}

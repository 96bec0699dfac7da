#include "host/command/signals.h"

#include "core/base/nanos.h"
#include "core/base/wakeup_fd.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <termios.h>
#include <unistd.h>

/* Wrappers such as timeout(1) signal the process and then its group, and mean one request. */
#define SAME_REQUEST (100 * LSCHED_MILLISECOND)

/* A signal handler can reach nothing else. */
static struct {
    struct wakeup_fd signalled;
    _Atomic unsigned stops;
    _Atomic lsched_nanos next_stop; /* a signal before this repeats the last request */
    _Atomic bool reload, hung_up, ready;
    bool outlives_terminal; /* as under nohup */
    pid_t parent, leader;
} caught;

/* A hang-up comes from the kernel, or from our shell when the terminal fails with EIO. */
static bool is_hang_up(const siginfo_t *info) {
    pid_t sender = info->si_pid;
    if (info->si_code == SI_KERNEL) return true;
    if (sender != caught.parent && sender != caught.leader) return false;
    struct termios unused;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (tcgetattr(fd, &unused) != 0 && errno == EIO) return true;
    return false;
}

/* The shell and the kernel may each report one hang-up, which must not count as two signals. */
static bool hang_up_stops(void) {
    return !caught.outlives_terminal && !atomic_exchange(&caught.hung_up, true);
}

static void request_stop(void) {
    lsched_nanos now = nanos_now(), next = caught.next_stop;
    if (now >= next && atomic_compare_exchange_strong(&caught.next_stop, &next, now + SAME_REQUEST))
        caught.stops++;
}

static void on_signal(int number, siginfo_t *info, void *context) {
    (void)context;
    int saved = errno;
    if (number == SIGHUP && !is_hang_up(info))
        caught.reload = true;
    else if (number != SIGHUP || hang_up_stops())
        request_stop();
    wakeup_fd_signal(&caught.signalled);
    errno = saved;
}

bool signals_catch(void) {
    if (!wakeup_fd_open(&caught.signalled)) return false;
    caught.ready = true;
    signals_wake(); /* a request may have come already */
    caught.parent = getppid();
    caught.leader = getsid(0);
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_RESTART | SA_SIGINFO};
    struct sigaction before;
    sigaction(SIGHUP, NULL, &before);
    caught.outlives_terminal = before.sa_handler == SIG_IGN;
    sigaction(SIGHUP, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    return true;
}

void signals_release(void) {
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
}

struct requests signals_await(lsched_nanos deadline) {
    lsched_nanos now = nanos_now();
    struct timespec timeout = nanos_to_timespec(deadline > now ? deadline - now : 0);
    ppoll(&(struct pollfd){caught.signalled.read_end, POLLIN, 0}, 1, &timeout, NULL);
    wakeup_fd_clear(&caught.signalled);
    return (struct requests){atomic_exchange(&caught.stops, 0),
                             atomic_exchange(&caught.reload, false)};
}

void signals_request_reload(void) {
    caught.reload = true;
    signals_wake();
}

void signals_wake(void) {
    if (caught.ready) wakeup_fd_signal(&caught.signalled);
}

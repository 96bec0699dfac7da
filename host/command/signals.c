#include "command/signals.h"

#include "command/usage.h"
#include "embed/script.h"
#include "nanos.h"
#include "runtime/host.h"
#include "runtime/log.h"
#include "runtime/scheduler.h"
#include "status/status.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

/* A signal handler can reach nothing else. */
static struct {
    sem_t signalled;
    pthread_t thread;
    struct host *host;
    _Atomic bool finished;
    bool forced;
} watch;

static void on_signal(int number) {
    (void)number;
    int saved = errno;
    sem_post(&watch.signalled);
    errno = saved;
}

/* False if the command has finished meanwhile. */
static bool await_signal(lsched_nanos timeout) {
    lsched_nanos deadline = nanos_after(nanos_now(), timeout);
    struct timespec until = nanos_to_timespec(deadline);
    while (sem_clockwait(&watch.signalled, CLOCK_MONOTONIC, &until) != 0 && errno == EINTR)
        continue;
    return !watch.finished;
}

static void *keep_watch(void *unused) {
    struct host *host = watch.host;
    if (!await_signal(LSCHED_NEVER)) return unused;
    script_stop(host, false);

    if (!await_signal(host->default_scheduler->grace)) return unused;
    log_format(&host->setup, LSCHED_LOG_WARNING, NULL,
               "interrupting the runs that are still in progress");
    watch.forced = true;
    script_stop(host, true);

    if (!await_signal(SCRIPT_LAST_CHANCE)) return unused;
    host_report_stuck(host);
    host_kill_programs(host);
    if (ftrylockfile(stdout) == 0) fflush(stdout);
    status_abandon();
    _exit(STATUS_FAILURE);
}

static void handle_with(void (*handler)(int)) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

void signals_start(lua_State *L, struct host *host) {
    sem_init(&watch.signalled, false, 0);
    watch.host = host;
    if (pthread_create(&watch.thread, NULL, keep_watch, NULL) != 0) {
        watch.host = NULL;
        luaL_error(L, "cannot start a thread");
    }
    handle_with(on_signal);
}

bool signals_stop(void) {
    if (!watch.host) return true;
    handle_with(SIG_DFL);
    watch.finished = true;
    sem_post(&watch.signalled);
    pthread_join(watch.thread, NULL);
    return !watch.forced;
}

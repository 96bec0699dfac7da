#include "core/db/db_thread.h"

#include "core/base/nanos.h"

#include <poll.h>

bool db_thread_start(struct db_thread *thread) {
    thread->deadline = LSCHED_NEVER;
    thread->connection.options.deadline = &thread->deadline;
    thread->started = service_thread_start(&thread->service);
    return thread->started;
}

void db_thread_stop(struct db_thread *thread, lsched_nanos grace) {
    if (!thread->started) return;
    thread->deadline = nanos_after(nanos_now(), grace);
    wakeup_fd_signal(&thread->service.wakeup);
    service_thread_join(&thread->service);
}

bool db_thread_sleep(struct db_thread *thread, lsched_nanos until) {
    struct pollfd sources[] = {{thread->service.wakeup.read_end, POLLIN, 0},
                               {connection_descriptor(&thread->connection), POLLIN, 0}};
    lsched_nanos now = nanos_now();
    if (until <= now) return false;
    struct timespec timeout = nanos_to_timespec(until - now);
    ppoll(sources, 2, until == LSCHED_NEVER ? NULL : &timeout, NULL);
    if (sources[0].revents) wakeup_fd_clear(&thread->service.wakeup);
    return sources[0].revents || sources[1].revents;
}

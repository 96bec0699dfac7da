#include "core/queue/db_thread.h"

#include "core/base/nanos.h"

#include <poll.h>
#include <signal.h>

/* Closing can write too, so it is done here, where signals are blocked. */
static void *run(void *argument) {
    struct db_thread *db_thread = argument;
    db_thread->work(db_thread->context);
    connection_close(&db_thread->connection);
    return NULL;
}

bool db_thread_start(struct db_thread *db_thread, void (*work)(void *context), void *context) {
    db_thread->work = work;
    db_thread->context = context;
    db_thread->deadline = LSCHED_NEVER;
    db_thread->connection.options.deadline = &db_thread->deadline;
    if (!wakeup_fd_open(&db_thread->wakeup_fd)) return false;
    /* Signals are the application's, and a file that passes its size limit raises one. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    db_thread->started = pthread_create(&db_thread->thread, NULL, run, db_thread) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!db_thread->started) wakeup_fd_close(&db_thread->wakeup_fd);
    return db_thread->started;
}

void db_thread_stop(struct db_thread *db_thread, lsched_nanos grace) {
    if (!db_thread->started) return;
    db_thread->deadline = nanos_after(nanos_now(), grace);
    db_thread_wake(db_thread);
    pthread_join(db_thread->thread, NULL);
    for (struct request *request = db_thread_collect(db_thread), *next; request; request = next) {
        next = request->next;
        request_finish(request, "the queue is closed");
    }
    wakeup_fd_close(&db_thread->wakeup_fd);
}

void db_thread_wake(const struct db_thread *db_thread) {
    wakeup_fd_signal(&db_thread->wakeup_fd);
}

void db_thread_post(struct db_thread *db_thread, struct request *request) {
    request->next = db_thread->inbox;
    while (!atomic_compare_exchange_weak(&db_thread->inbox, &request->next, request)) continue;
    db_thread_wake(db_thread);
}

struct request *db_thread_collect(struct db_thread *db_thread) {
    struct request *oldest = NULL;
    for (struct request *each = atomic_exchange(&db_thread->inbox, NULL), *next; each;
         each = next) {
        next = each->next;
        each->next = oldest;
        oldest = each;
    }
    return oldest;
}

bool db_thread_is_stopping(const struct db_thread *db_thread) {
    return db_thread->deadline != LSCHED_NEVER;
}

void db_thread_sleep(struct db_thread *db_thread, lsched_nanos until) {
    const struct connection *connection = &db_thread->connection;
    struct pollfd sources[] = {
        {db_thread->wakeup_fd.read_end, POLLIN, 0},
        {connection->db ? connection->driver->descriptor(connection->db) : -1, POLLIN, 0}};
    lsched_nanos now = nanos_now();
    if (until <= now) return;
    struct timespec timeout = nanos_to_timespec(until - now);
    ppoll(sources, 2, until == LSCHED_NEVER ? NULL : &timeout, NULL);
    if (sources[0].revents) wakeup_fd_clear(&db_thread->wakeup_fd);
}

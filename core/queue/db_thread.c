#include "core/queue/db_thread.h"

#include "core/base/nanos.h"

#include <poll.h>
#include <signal.h>

/* Closing can write too, so it is done here, where signals are blocked. */
static void *run(void *argument) {
    struct clerk *clerk = argument;
    clerk->work(clerk->context);
    session_close(&clerk->session);
    return NULL;
}

bool clerk_start(struct clerk *clerk, void (*work)(void *context), void *context) {
    clerk->work = work;
    clerk->context = context;
    clerk->deadline = LSCHED_NEVER;
    clerk->session.options.deadline = &clerk->deadline;
    if (!doorbell_open(&clerk->doorbell)) return false;
    /* Signals are the application's, and a file that passes its size limit raises one. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    clerk->started = pthread_create(&clerk->thread, NULL, run, clerk) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!clerk->started) doorbell_close(&clerk->doorbell);
    return clerk->started;
}

void clerk_stop(struct clerk *clerk, lsched_nanos grace) {
    if (!clerk->started) return;
    clerk->deadline = nanos_after(nanos_now(), grace);
    clerk_ring(clerk);
    pthread_join(clerk->thread, NULL);
    for (struct request *request = clerk_collect(clerk), *next; request; request = next) {
        next = request->next;
        request_finish(request, "the queue is closed");
    }
    doorbell_close(&clerk->doorbell);
}

void clerk_ring(const struct clerk *clerk) {
    doorbell_ring(&clerk->doorbell);
}

void clerk_post(struct clerk *clerk, struct request *request) {
    request->next = clerk->inbox;
    while (!atomic_compare_exchange_weak(&clerk->inbox, &request->next, request)) continue;
    clerk_ring(clerk);
}

struct request *clerk_collect(struct clerk *clerk) {
    struct request *oldest = NULL;
    for (struct request *each = atomic_exchange(&clerk->inbox, NULL), *next; each; each = next) {
        next = each->next;
        each->next = oldest;
        oldest = each;
    }
    return oldest;
}

bool clerk_is_stopping(const struct clerk *clerk) {
    return clerk->deadline != LSCHED_NEVER;
}

void clerk_sleep(struct clerk *clerk, lsched_nanos until) {
    const struct session *session = &clerk->session;
    struct pollfd sources[] = {
        {clerk->doorbell.read_end, POLLIN, 0},
        {session->store ? session->driver->descriptor(session->store) : -1, POLLIN, 0}};
    lsched_nanos now = nanos_now();
    if (until <= now) return;
    struct timespec timeout = nanos_to_timespec(until - now);
    ppoll(sources, 2, until == LSCHED_NEVER ? NULL : &timeout, NULL);
    if (sources[0].revents) doorbell_silence(&clerk->doorbell);
}

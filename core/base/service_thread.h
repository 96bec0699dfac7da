/* A thread of the library's own, and the messages that wait for it. It blocks every signal: they
 * are the application's, and a write to a broken pipe or past a file's size limit raises one. */
#ifndef CORE_BASE_SERVICE_THREAD_H
#define CORE_BASE_SERVICE_THREAD_H

#include "core/base/wakeup_fd.h"

#include <pthread.h>
#include <signal.h>

/* The first member of whatever is posted. */
struct message {
    struct message *next;
};

struct service_thread {
    /* Set by its owner. The rest starts zeroed. */
    const char *name;
    void (*run)(void *context);
    void *context;

    struct wakeup_fd wakeup; /* signalled by each post; `run` clears it */
    _Atomic(struct message *) inbox;
    pthread_t thread;
    sigset_t starter_mask;
};

/* False, with errno set and nothing left open, if it cannot. */
bool service_thread_start(struct service_thread *service);

/* Waits for `run` to return. Messages that it has left can still be taken. */
void service_thread_join(struct service_thread *service);

/* Any thread may post, from the thread's start until it is joined. Takes no lock. */
void service_thread_post(struct service_thread *service, struct message *message);

/* Empties the inbox into a list, oldest first. */
struct message *service_thread_take(struct service_thread *service);

/* The mask for a thread that this one starts to run the application's code: its own or, on a
 * service thread, that of its starter. */
sigset_t application_signal_mask(void);

#endif

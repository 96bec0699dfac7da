/* A service thread with a connection. */
#ifndef CORE_DB_DB_THREAD_H
#define CORE_DB_DB_THREAD_H

#include "core/base/service_thread.h"
#include "core/db/connection.h"

struct db_thread {
    /* Its function must return soon after db_thread_is_stopping. Closing the connection can write,
     * and so raise a signal, so the function does that too. */
    struct service_thread service;
    struct connection connection;  /* the thread's own */
    _Atomic lsched_nanos deadline; /* LSCHED_NEVER until it is told to stop */
    _Atomic bool started;
};

/* False if there is no thread or descriptor to be had. */
bool db_thread_start(struct db_thread *thread);

/* Joins the thread, if it was started. What it asks of the database fails after `grace`.
 * Messages that it has left can still be taken. */
void db_thread_stop(struct db_thread *thread, lsched_nanos grace);

/* The rest is for its own thread. */
static inline bool db_thread_is_stopping(const struct db_thread *thread) {
    return thread->deadline != LSCHED_NEVER;
}

/* True if it ends before `until`, because it is woken or the server says something. */
bool db_thread_sleep(struct db_thread *thread, lsched_nanos until);

#endif

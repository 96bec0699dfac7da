/* A thread with a connection, and the requests that wait for it. */
#ifndef CORE_QUEUE_DB_THREAD_H
#define CORE_QUEUE_DB_THREAD_H

#include "core/base/platform.h"
#include "core/queue/request.h"

struct db_thread {
    struct connection connection; /* the thread's own */
    _Atomic(struct request *) inbox;
    _Atomic lsched_nanos deadline; /* LSCHED_NEVER until it is told to stop */
    struct wakeup_fd wakeup_fd;
    void (*work)(void *context);
    void *context;
    pthread_t thread;
    _Atomic bool started;
};

/* `work` must return soon after db_thread_is_stopping. False if there is no thread to be had. */
bool db_thread_start(struct db_thread *db_thread, void (*work)(void *context), void *context);

/* Joins the thread, if it was started. What it asks of the database fails after `grace`. */
void db_thread_stop(struct db_thread *db_thread, lsched_nanos grace);

/* Any thread. */
void db_thread_post(struct db_thread *db_thread, struct request *request);
void db_thread_wake(const struct db_thread *db_thread);

/* The rest is for its own thread. The requests come oldest first. */
struct request *db_thread_collect(struct db_thread *db_thread);
bool db_thread_is_stopping(const struct db_thread *db_thread);

/* Returns at `until`, when woken, or when the server says something. */
void db_thread_sleep(struct db_thread *db_thread, lsched_nanos until);

#endif

/* A thread with a connection, and the requests that wait for it. */
#ifndef CORE_QUEUE_DB_THREAD_H
#define CORE_QUEUE_DB_THREAD_H

#include "core/base/platform.h"
#include "core/queue/request.h"

struct clerk {
    struct session session; /* the thread's own */
    _Atomic(struct request *) inbox;
    _Atomic lsched_nanos deadline; /* LSCHED_NEVER until it is told to stop */
    struct doorbell doorbell;
    void (*work)(void *context);
    void *context;
    pthread_t thread;
    _Atomic bool started;
};

/* `work` must return soon after clerk_is_stopping. False if there is no thread to be had. */
bool clerk_start(struct clerk *clerk, void (*work)(void *context), void *context);

/* Joins the thread, if it was started. What it asks of the database fails after `grace`. */
void clerk_stop(struct clerk *clerk, lsched_nanos grace);

/* Any thread. */
void clerk_post(struct clerk *clerk, struct request *request);
void clerk_ring(const struct clerk *clerk);

/* The rest is for its own thread. The requests come oldest first. */
struct request *clerk_collect(struct clerk *clerk);
bool clerk_is_stopping(const struct clerk *clerk);

/* Returns at `until`, when rung, or when the server says something. */
void clerk_sleep(struct clerk *clerk, lsched_nanos until);

#endif

/* A queue of jobs in a database, shared with any number of other processes.
 *
 * One thread of its own makes every change, and a second, started on first need, counts and lists.
 * So nothing here waits for the database, and any thread may call. Callbacks come on those threads
 * with no lock held, unless they say otherwise. */
#ifndef CORE_QUEUE_QUEUE_H
#define CORE_QUEUE_QUEUE_H

#include "core/queue/request.h"

struct queue;
struct handler;
struct handler_options;

struct queue_config {
    const struct db_driver *driver;
    const char *where;
    bool create; /* the queue, if it is missing */
    lsched_nanos lease, timeout;
    void (*log)(void *context, bool is_warning, const char *message);
    void *context;
    lsched *pool; /* whose clock it follows while that is virtual; it must outlast every request */
};

/* Connects with the first request. NULL if out of memory, descriptors or threads. */
struct queue *queue_open(const struct queue_config *config);

/* Every consumer's task must have ended. Gives the database a little time to record how their runs
 * ended. */
void queue_close(struct queue *queue);

/* It is served after every run that has finished by now has been recorded. */
void queue_submit(struct queue *queue, struct request *request);

/* Blocks until the queue has done all that is due on the virtual clock. There it does nothing
 * unasked, so that a test goes the same way each time. */
void queue_settle(struct queue *queue);

/* Needed for cron schedules. The calendar must outlive the queue. */
void queue_set_calendar(struct queue *queue, struct calendar calendar);

struct summary {
    struct request *request;  /* a REQUEST_SUMMARY for the caller to release; NULL at first */
    char error[DB_TEXT_SIZE]; /* empty unless the last use of the database failed */
};

/* What was last found. From the first call on, the queue keeps it fresh. */
struct summary queue_summary(struct queue *queue);

/* Whether a consumer's task is waiting for jobs with that handler's name; or, given NULL, any. */
bool queue_has_consumer(struct queue *queue, const char *name);

/* For queue_trigger.c. NULL if out of memory. */
struct handler *queue_handler(struct queue *queue, const char *name,
                              const struct handler_options *options);

#endif

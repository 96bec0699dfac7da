/* A queue of jobs in a database, shared with any number of other processes.
 *
 * One thread of its own makes every change, and a second, started on first need, counts and lists.
 * So nothing here waits for the database, and any thread may call. Callbacks come on those threads
 * with no lock held, unless they say otherwise. */
#ifndef CORE_QUEUE_QUEUE_H
#define CORE_QUEUE_QUEUE_H

#include "core/queue/request.h"

struct durable;
struct handler;

struct durable_config {
    const struct store_driver *driver;
    const char *where;
    bool create; /* the queue, if it is missing */
    lsched_nanos lease, timeout;
    void (*log)(void *context, bool is_warning, const char *message);
    void *context;
};

/* Connects with the first request. NULL if out of memory, descriptors or threads. */
struct durable *durable_open(const struct durable_config *config);

/* Every consumer's task must have ended. Gives the database a little time to record how their runs
 * ended. */
void durable_close(struct durable *durable);

/* It is served after every run that has finished by now has been recorded. */
void durable_submit(struct durable *durable, struct request *request);

/* Needed for cron schedules. The calendar must outlive the queue. */
void durable_set_calendar(struct durable *durable, struct calendar calendar);

struct summary {
    bool counted;
    struct counts counts;
    char error[STORE_TEXT_SIZE]; /* empty unless the last use of the database failed */
};

/* What was last found. From the first call on, the queue keeps it fresh. */
struct summary durable_summary(struct durable *durable);

/* Whether a consumer's task is waiting for jobs with that handler's name; or, given NULL, any. */
bool durable_has_consumer(struct durable *durable, const char *name);

/* For consumer.c. A job that keeps losing its host is dead after `attempts`. NULL if out of
 * memory. */
struct handler *durable_handler(struct durable *durable, const char *name, int64_t attempts);

#endif

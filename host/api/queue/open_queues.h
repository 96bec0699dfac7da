/* The durable queues that a host has open. Any thread may look, and looking touches no database. */
#ifndef HOST_QUEUE_OPEN_QUEUES_H
#define HOST_QUEUE_OPEN_QUEUES_H

#include <stdbool.h>

struct host;
struct request;

/* What it points to lasts until the visit returns, and the label until the last visit does. */
struct queue_status {
    const char *label;             /* the path or the address, without a password */
    const struct request *summary; /* NULL until the first is in */
    const char *error;             /* why the database cannot be used just now, or NULL */
    const char *where;             /* for a command, without a password; or NULL */
};

/* Calls `visit`, which may be NULL, under a lock. From the first call on, the host's
 * queues count their jobs in the background: every second, or less often if counting is slow. */
typedef void open_queues_visit_fn(void *context, const struct queue_status *status);
void open_queues_each(struct host *host, open_queues_visit_fn *visit, void *context);

/* As queue_submit. False if no open queue has that label. */
bool open_queues_submit(struct host *host, const char *label, struct request *request);

#endif

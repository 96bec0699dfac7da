/* The durable queues that a host has open. Any thread may look, and looking touches no database. */
#ifndef HOST_QUEUE_OPEN_QUEUES_H
#define HOST_QUEUE_OPEN_QUEUES_H

#include <stdbool.h>
#include <stdint.h>

struct host;

/* The strings last until the visit returns. */
struct queue_status {
    const char *label; /* the path or the address, without a password */
    bool counted;      /* false until the first count is in */
    int64_t pending, running, dead;
    const char *error; /* why the database cannot be used just now, or NULL */
};

/* Calls `visit`, which may be NULL, under a lock. From the first call on, the host's
 * queues count their jobs in the background: every second, or less often if counting is slow. */
typedef void open_queues_visit_fn(void *context, const struct queue_status *status);
void open_queues_each(struct host *host, open_queues_visit_fn *visit, void *context);

#endif

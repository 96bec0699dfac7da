/* The durable queues' part of the status. */
#ifndef HOST_STATUS_QUEUE_REPORT_H
#define HOST_STATUS_QUEUE_REPORT_H

#include <jansson.h>

struct monitor;

/* These need the monitor's lock. */

/* An array, as docs/operating.md describes it. NULL if out of memory. */
json_t *queue_report(const struct monitor *monitor);

/* The reply to `sched trigger` for stored recurring jobs: how many are `stored`, or an `error`. */
json_t *queue_report_trigger(const struct monitor *monitor, const char *name);

#endif

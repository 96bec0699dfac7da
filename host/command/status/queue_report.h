/* The durable queues' part of the status. */
#ifndef HOST_STATUS_QUEUE_REPORT_H
#define HOST_STATUS_QUEUE_REPORT_H

#include <jansson.h>

struct script_stats;

/* These need the lock of script_stats. */

/* An array, as docs/operating.md describes it. NULL if out of memory. */
json_t *queue_report(const struct script_stats *script_stats);

/* The reply to `sched trigger` for stored recurring jobs: how many are `stored`, or an `error`. */
json_t *queue_report_trigger(const struct script_stats *script_stats, const char *name);

#endif

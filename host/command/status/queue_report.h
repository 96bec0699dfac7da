/* The durable queues' part of the status. */
#ifndef HOST_STATUS_QUEUE_REPORT_H
#define HOST_STATUS_QUEUE_REPORT_H

#include <jansson.h>

struct script_stats;

/* An array, as docs/operating.md describes it. Needs the lock of script_stats. NULL if out of
 * memory. */
json_t *queue_report(const struct script_stats *script_stats);

#endif

/* The queues and handlers that reports show. They go by excerpts of their names. A metric's labels
 * must not repeat, so of those that would look alike only the first is shown. */
#ifndef HOST_METRICS_QUEUE_LIST_H
#define HOST_METRICS_QUEUE_LIST_H

#include "core/queue/request.h"
#include "host/api/queue/open_queues.h"
#include "host/metrics/script_stats.h"

/* As open_queues_each, for the current script. Needs the lock of script_stats. */
void queue_list_each(const struct script_stats *script_stats, open_queues_visit_fn *visit,
                     void *context);

/* False if an earlier handler in the summary would have the same label. */
bool queue_list_shows_handler(const struct request *summary, const struct backlog *handler);

#endif

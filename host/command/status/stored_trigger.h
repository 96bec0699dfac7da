/* `sched trigger` for the recurring jobs that queues store. No call waits for a database. */
#ifndef HOST_STATUS_STORED_TRIGGER_H
#define HOST_STATUS_STORED_TRIGGER_H

#include "host/metrics/script_stats.h"

#include <jansson.h>

struct stored_trigger;

/* Asks each open queue to run the job with that key now, or else the jobs of that handler.
 * `handlers` is how many tasks have the name. Needs the lock of script_stats. NULL if out of
 * memory. */
struct stored_trigger *stored_trigger_start(const struct script_stats *script_stats,
                                            const char *name, size_t handlers);

/* Whether every database has answered, or has had its time. */
bool stored_trigger_is_over(const struct stored_trigger *trigger);

/* Frees the trigger, over or not. Returns how many jobs were `stored` and how many handlers
 * `matched`; or an `error`. NULL if out of memory. */
json_t *stored_trigger_finish(struct stored_trigger *trigger);

#endif

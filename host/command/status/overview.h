/* What the page asks for at each refresh. */
#ifndef HOST_STATUS_OVERVIEW_H
#define HOST_STATUS_OVERVIEW_H

#include "host/command/status/task_list.h"

#include <jansson.h>

/* ---- Each needs the lock of script_stats, and returns NULL if out of memory ---- */

/* The host's part of the status, whatever the query is; the ids of the tasks that match it, in
 * `order`; some ids of `failing` tasks; and in `states`, which of all those ids are running,
 * failing, paused and overdue. One pass finds them and the counts, so these agree. */
json_t *overview_report(const struct script_stats *script_stats, const struct task_query *query);

/* An array of those tasks that have not ended. `ids` has commas between them. */
json_t *overview_tasks(const struct script_stats *script_stats, const char *ids);

#endif

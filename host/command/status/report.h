/* The status as one JSON document, which the page and `sched status` both draw. docs/operating.md
 * describes its fields. */
#ifndef HOST_STATUS_REPORT_H
#define HOST_STATUS_REPORT_H

#include "host/command/status/task_list.h"

#include <jansson.h>

/* Enough digits for microseconds since the epoch, and too few to show a double's rounding. */
#define REPORT_PRECISION JSON_REAL_PRECISION(15)

/* ---- Each needs the lock of script_stats, and returns NULL if out of memory ---- */

/* The whole status, with one page of tasks. `search` may be NULL. */
json_t *report_status(const struct script_stats *script_stats, size_t offset, size_t limit,
                      const char *search);

/* An array that describes those of the tasks that have not ended. */
json_t *report_tasks(const struct task_ref *entries, size_t count);

/* The status without its page of tasks. `search` is for the failures, and may be NULL. */
json_t *report_host(const struct script_stats *script_stats, const struct task_list *list,
                    const struct search *search);

#endif

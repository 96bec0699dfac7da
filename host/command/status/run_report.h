/* The past runs of a name, for the page: from --state if it has any, and otherwise from memory. */
#ifndef HOST_STATUS_RUN_REPORT_H
#define HOST_STATUS_RUN_REPORT_H

#include "core/history/tables.h"

#include <jansson.h>

/* An object with `runs`, the newest first; their `source`; and `problem`, if the state cannot be
 * read. A query for output also gets whole errors. JSON's null if the state has not answered by
 * `deadline`, and NULL if out of memory. The caller must not hold the lock of script_stats. */
json_t *run_report_from_state(const struct run_query *query, lsched_nanos deadline);
json_t *run_report_from_memory(const struct run_query *query);

#endif

/* The past runs of a name, for the page: from --state if it has any, and otherwise from memory. */
#ifndef HOST_STATUS_RUN_REPORT_H
#define HOST_STATUS_RUN_REPORT_H

#include "core/history/tables.h"

#include <jansson.h>

/* An object with `runs`, the newest first, and their `source`. A query for output also gets whole
 * errors. NULL if out of memory. Takes the lock of script_stats. */
json_t *run_report_from_memory(const struct run_query *query);

/* As run_report_from_memory, but from --state if that has any, and with the `problem` if it cannot
 * be read. JSON's null if it has not answered by `deadline`. */
json_t *run_report_from_state(const struct run_query *query, lsched_nanos deadline);

#endif

/* The latest failures in the process: one for each task name, so that a task that keeps failing
 * cannot push the others out. They outlive their tasks and a reload. Any thread may call these. */
#ifndef HOST_STATUS_RECENT_FAILURES_H
#define HOST_STATUS_RECENT_FAILURES_H

#include "core/lsched.h"
#include "host/base/text.h"
#include "host/command/status/search.h"

#include <jansson.h>

/* `ended` if the failure ended the task. */
void recent_failures_add(const struct text *name, const char *error, size_t length, bool ended);

/* One of `count` from before a restart. `key` is the name as history_encode_name has it, and
 * `error` an excerpt. */
void recent_failures_restore(const char *key, const char *error, lsched_nanos time, int64_t count,
                             bool ended);

/* As the status lists them, the latest first. `search` may be NULL. NULL if out of memory. */
json_t *recent_failures_report(const struct search *search);

#endif

/* Keeps failures from flooding the log. In each window of a few seconds, only so many are logged
 * for one name, and so many in all. The rest are counted, and summarised when the window ends.
 * Any thread may call these. */
#ifndef HOST_LOG_LOG_LIMIT_H
#define HOST_LOG_LOG_LIMIT_H

#include "host/command/log/log_format.h"

/* False if the failure has been counted, and is not to be logged. */
bool log_limit_admits(const struct log_record *failure);

/* When the summaries are due. LSCHED_NEVER if there is nothing to summarise. */
lsched_nanos log_limit_due(void);

/* Ends the window. `say` must not call these functions. */
void log_limit_summarise(void (*say)(const struct log_entry *summary));

#endif

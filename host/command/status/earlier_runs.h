/* What --state recorded before this process started: each name's last runs and last failure. It is
 * read once, and never changes afterwards, so any thread may look. */
#ifndef HOST_STATUS_EARLIER_RUNS_H
#define HOST_STATUS_EARLIER_RUNS_H

#include "core/db/connection.h"
#include "host/metrics/run_stats.h"

/* Reads the earlier runs, and adds to the recent failures. Fails as connection_run does, and may
 * then be repeated. */
bool earlier_runs_read(struct connection *connection, epoch_micros before);

/* Whether the earlier runs have been read, and show that a host used the state before this one. */
bool earlier_runs_exist(void);

/* Whether the job's last run before the restart failed. */
bool earlier_runs_failing(const struct job *job);

/* Adds what the job did before the restart to what it has done since. */
void earlier_runs_recall(const struct job *job, struct past_runs *past);

#endif

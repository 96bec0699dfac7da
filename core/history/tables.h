/* A history's tables, and the statements that read and write them. Each function takes a connection
 * to HISTORY_SCHEMA that is open, and fails as connection_run does. */
#ifndef CORE_HISTORY_TABLES_H
#define CORE_HISTORY_TABLES_H

#include "core/db/connection.h"
#include "core/history/records.h"

extern const struct schema HISTORY_SCHEMA;

/* ---- Reading ---- */

struct run_query {
    const char *task;   /* as history_encode_name has it; NULL for every task */
    epoch_micros since; /* the earliest start */
    bool failed;        /* only the runs that ended and did not succeed */
    bool with_output;
    bool has_host; /* see host_lock_is_held. Without one, a run in progress has crashed */
    int64_t limit;
    epoch_micros before; /* optional: every start is earlier */
};

/* Sets `runs` to a list for the caller to free, the newest first. */
bool history_read_runs(struct connection *connection, const struct run_query *query,
                       struct run_copy **runs);

/* Visits the last run of each task that failed, was interrupted or crashed before `time`, with how
 * many such runs the task has. The newest come first, and they have no output. */
typedef void history_failure_fn(void *context, const struct run_record *run, int64_t count);
bool history_read_last_failures(struct connection *connection, epoch_micros time, int64_t limit,
                                history_failure_fn *visit, void *context);

/* Sets `tasks` to a list for the caller to free, in no order. */
bool history_read_tasks(struct connection *connection, struct task_copy **tasks);

/* ---- Writing: within a transaction, by the holder of the host lock. Each may be repeated. ---- */

/* Before a host writes its first run. */
bool history_mark_crashed(struct connection *connection);

bool history_write_tasks(struct connection *connection, const struct task_copy *tasks);

/* Adds or updates the runs, and deletes all but the last `most` of their tasks'. */
bool history_write_runs(struct connection *connection, const struct run_copy *runs, int64_t most);

/* Deletes some of the runs and removed tasks from before `time`. Sets `more` if any may be left. */
bool history_expire(struct connection *connection, epoch_micros time, bool *more);

#endif

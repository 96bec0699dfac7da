/* The stored format, which docs/history.md describes. To change it, add a migration. */
#include "core/history/tables.h"

/* As an integer, SQLite's primary key orders the table itself. */
#define VERSION_1(key, bytes)                                                                      \
    "CREATE TABLE sched_runs ("                                                                    \
    " started " key " PRIMARY KEY,"                                                                \
    " task text NOT NULL,"                                                                         \
    " number bigint NOT NULL,"                                                                     \
    " attempt bigint NOT NULL,"                                                                    \
    " outcome text NOT NULL,"                                                                      \
    " duration bigint,"                                                                            \
    " printed bigint NOT NULL,"                                                                    \
    " error text,"                                                                                 \
    " output " bytes ");"                                                                          \
    "CREATE INDEX sched_runs_by_task ON sched_runs (task, number);"                                \
    "CREATE INDEX sched_runs_in_progress ON sched_runs (started) WHERE outcome = 'running';"       \
    "CREATE TABLE sched_tasks ("                                                                   \
    " name text NOT NULL,"                                                                         \
    " ordinal bigint NOT NULL,"                                                                    \
    " schedule text NOT NULL,"                                                                     \
    " schedule_hash bigint NOT NULL,"                                                              \
    " state text NOT NULL,"                                                                        \
    " late integer NOT NULL,"                                                                      \
    " paused integer NOT NULL,"                                                                    \
    " due bigint,"                                                                                 \
    " not_before bigint,"                                                                          \
    " jitter_seed bigint NOT NULL,"                                                                \
    " attempt bigint NOT NULL,"                                                                    \
    " times bigint NOT NULL,"                                                                      \
    " runs bigint NOT NULL,"                                                                       \
    " failures bigint NOT NULL,"                                                                   \
    " missed bigint NOT NULL,"                                                                     \
    " total_runs bigint NOT NULL,"                                                                 \
    " total_failures bigint NOT NULL,"                                                             \
    " total_missed bigint NOT NULL,"                                                               \
    " declared bigint NOT NULL,"                                                                   \
    " succeeded bigint,"                                                                           \
    " updated bigint NOT NULL,"                                                                    \
    " PRIMARY KEY (name, ordinal));"

#define VERSION_2                                                                                  \
    "ALTER TABLE sched_runs ADD COLUMN traceback text;"                                            \
    "CREATE INDEX sched_runs_failed ON sched_runs (task, started) WHERE outcome <> 'succeeded' "   \
    "AND outcome <> 'running';"

static const struct migration MIGRATIONS[] = {
    {{[DB_SQLITE] = VERSION_1("integer", "blob"), [DB_POSTGRES] = VERSION_1("bigint", "bytea")},
     .mark = "sched_runs_by_task"},
    {{[DB_SQLITE] = VERSION_2, [DB_POSTGRES] = VERSION_2}, .mark = "sched_runs_failed"},
};

const struct schema HISTORY_SCHEMA = {
    .noun = "history",
    .main_table = "sched_runs",
    .version_table = "sched_history_schema",
    .read_version = "SELECT max(version) FROM sched_history_schema",
    .migrations = MIGRATIONS,
    .version = sizeof MIGRATIONS / sizeof *MIGRATIONS,
};

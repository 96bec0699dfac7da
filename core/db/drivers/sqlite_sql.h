/* SQLite's statements. */
#ifndef CORE_DB_DRIVERS_SQLITE_SQL_H
#define CORE_DB_DRIVERS_SQLITE_SQL_H

#include "core/db/drivers/statements.h"

#define AMONG(which) "id IN (SELECT id FROM " BY_DUE " WHERE " which ")"

/* After ANALYZE, the planner would take every job to be in whichever state it is asked for. */
#define BY_DUE "sched_jobs INDEXED BY sched_jobs_by_due"
#define DUE_INDEX                                                                                  \
    "CREATE INDEX IF NOT EXISTS sched_jobs_by_due ON sched_jobs (state, handler, due);"

static const char *const SQL[SQL_STATEMENTS] = {
    SHARED_STATEMENTS,
    [SQL_BEGIN] = "BEGIN IMMEDIATE",
    [SQL_HAS_SCHEMA] = PARTS("name") " FROM sqlite_master WHERE name IN " PART_NAMES,
    [SQL_CREATE_JOBS] = "CREATE TABLE sched_jobs ("
                        " id integer PRIMARY KEY AUTOINCREMENT,"
                        " handler text NOT NULL,"
                        " due bigint NOT NULL CHECK (typeof(due) = 'integer')"
                        "  DEFAULT (CAST((julianday('now') - 2440587.5) * 86400000 AS integer) * "
                        "1000)," SHARED_COLUMNS ");" DUE_INDEX KEY_INDEX,
    [SQL_CREATE_VERSION] = VERSION_TABLE,
    [SQL_PUT] = "INSERT OR REPLACE" NEW_JOB,
    [SQL_FINISH] = "DELETE FROM sched_jobs" HELD,
};

#endif

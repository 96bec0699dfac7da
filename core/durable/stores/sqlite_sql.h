/* SQLite's statements. */
#ifndef LSCHED_DURABLE_SQLITE_SQL_H
#define LSCHED_DURABLE_SQLITE_SQL_H

#include "statements.h"

#define AMONG(select) "IN (" select ")"

static const char *const SQL[SQL_STATEMENTS] = {
    SHARED_STATEMENTS,
    [SQL_BEGIN] = "BEGIN IMMEDIATE",
    [SQL_HAS_SCHEMA] = "SELECT 1 FROM sqlite_master WHERE name = 'sched_schema'",
    [SQL_CREATE_SCHEMA] =
        "CREATE TABLE sched_jobs ("
        " id integer PRIMARY KEY AUTOINCREMENT,"
        " handler text NOT NULL,"
        " due bigint NOT NULL CHECK (typeof(due) = 'integer')"
        "  DEFAULT (CAST((julianday('now') - 2440587.5) * 86400000 AS integer) * "
        "1000)," SHARED_COLUMNS ");"
        "CREATE INDEX sched_jobs_by_due ON sched_jobs (state, handler, due);" SHARED_SCHEMA,
    [SQL_PUT] = "INSERT OR REPLACE" NEW_JOB,
    [SQL_FINISH] = "DELETE FROM sched_jobs" HELD,
};

#endif

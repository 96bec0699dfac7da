/* SQLite's statements. */
#include "core/queue/statements.h"

#define AMONG(which) "id IN (SELECT id FROM " BY_DUE " WHERE " which ")"

/* After ANALYZE, the planner would take every job to be in whichever state it is asked for. */
#define BY_DUE "sched_jobs INDEXED BY sched_jobs_by_due"

const char *const SQLITE_SQL[SQL_STATEMENTS] = {
    SHARED_STATEMENTS,
    [SQL_PUT] = "INSERT OR REPLACE" NEW_JOB,
    [SQL_FINISH] = "DELETE FROM sched_jobs" HELD,
};

/* SQLite's statements. */
#include "core/queue/statements.h"

// clang-format off

/* After ANALYZE, the planner would take every job to be in whichever state it is asked for. */
#define BY(index) "sched_jobs INDEXED BY sched_jobs_" index
#define LINE_STATE "state"
#define ANY_OF(rows) "IN (SELECT " rows ")"
#define AMONG(index, which) "id " ANY_OF("id FROM " BY(index) " WHERE " which)
#define FOR_UPDATE ""

/* This only reads, and SQL_MARK_CLAIMED writes, which is faster than RETURNING. Nothing here uses a
 * join, for which the planner may read the whole table into a Bloom filter. */
#define CLAIM(state, and)                                                                          \
    "SELECT" CLAIMED(NEXT_FENCE("fence"), ONE_MORE("attempts"), NOW " + $2")                       \
    OF_HANDLER(state, "$3") " AND due <= " NOW and " AND priority IN ("                            \
    LEVELS(state, "$3", "level IS NOT NULL")                                                       \
    " SELECT level FROM levels WHERE " LEVEL_DUE(state, "$3", " AND due <= " NOW and)              \
    " IS NOT NULL LIMIT $4) ORDER BY priority DESC, due, id LIMIT $4"

#define LOCK(kind)                                                                                 \
    NEW_LOCK "SELECT " kind ", a, b, c FROM sched_rows WHERE true ON CONFLICT DO NOTHING"
#define UNLOCK(kind, and)                                                                          \
    "DELETE FROM sched_locks WHERE kind = " kind " AND name IN (SELECT a FROM sched_rows"          \
    " WHERE b = (SELECT holder FROM sched_locks WHERE kind = " kind " AND name = a" and "))"

const char *const SQLITE_SQL[SQL_STATEMENTS] = {
    SHARED_STATEMENTS,
    [SQL_PUT] = NEW_JOB,
    /* OR FAIL spares it a journal of its own; the transaction is undone anyway. */
    [SQL_MARK_CLAIMED] =
        "UPDATE OR FAIL" SET_CLAIMED("$2") " WHERE id IN (SELECT a FROM sched_rows)",
    [SQL_FINISH] =
        "DELETE FROM sched_jobs WHERE id IN"
        " (SELECT a FROM sched_rows WHERE b = (SELECT fence FROM sched_jobs WHERE id = a))",
    [SQL_LOCK_KEY] = LOCK(KEY_LOCK),
    [SQL_LOCK_SERIAL] = LOCK(SERIAL_LOCK),
    [SQL_UNLOCK_KEY] = UNLOCK(KEY_LOCK, ""),
    [SQL_UNLOCK_SERIAL] = UNLOCK(SERIAL_LOCK, " AND contended = 0"),
    [SQL_WAKE_KEY] =
        WAKE(WAITS_FOR_KEY) "id IN (SELECT (SELECT id FROM sched_jobs WHERE key = a)"
        " FROM sched_rows)",
    [SQL_WAKE_LINE] =
        WAKE(PARKED) "id " ANY_OF(FIRST_PARKED("id", "a", " AND handler = b") " FROM sched_rows"),
};

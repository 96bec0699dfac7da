/* PostgreSQL's statements. */
#include "core/queue/statements.h"

// clang-format off

#define BY(index) "sched_jobs" /* the driver's settings leave no other way */
#define LINE_STATE "state + 0"
#define ANY_OF(rows) "= ANY (ARRAY(SELECT " rows "))"
#define AMONG(index, which)                                                                        \
    "ctid " ANY_OF("ctid FROM sched_jobs WHERE " which " FOR UPDATE SKIP LOCKED")
#define FOR_UPDATE " FOR UPDATE"

#define CLAIM(state, and)                                                                          \
    "UPDATE" SET_CLAIMED(NOW " + $2")                                                              \
    " WHERE ctid = ANY (ARRAY(" LEVELS(state, "$3", "level IS NOT NULL")                           \
    " SELECT due.ctid FROM levels, LATERAL (SELECT ctid" OF_HANDLER(state, "$3")                   \
    " AND priority = level AND due <= " NOW and " ORDER BY due, id LIMIT $4"                       \
    " FOR UPDATE SKIP LOCKED) AS due LIMIT $4)) RETURNING" CLAIMED("fence", "attempts", "lease")

#define LOCK(kind)                                                                                 \
    NEW_LOCK "SELECT " kind ", * FROM unnest($1::text[], $2::bigint[], $3::bigint[])"              \
    " ON CONFLICT DO NOTHING"
/* With a join, the planner might read every lock for each that it looks for. */
#define UNLOCK(kind, and)                                                                          \
    "DELETE FROM sched_locks WHERE ctid "                                                          \
    ANY_OF("(SELECT ctid FROM sched_locks WHERE kind = " kind                                      \
    " AND name = ours.name AND holder = ours.holder" and ")"                                       \
    " FROM unnest($1::text[], $2::bigint[]) AS ours (name, holder)")

/* An advisory lock's two numbers. The first spells "sche". */
#define LOCK_NAMED_FOR(table) "(x'73636865'::integer, '" table "'::regclass::oid::integer)"

const char *const POSTGRES_SQL[SQL_STATEMENTS] = {
    SHARED_STATEMENTS,
    [SQL_SNAPSHOT] = "SELECT hashtextextended(txid_current_snapshot()::text, 0)",
    [SQL_LISTEN] = "LISTEN sched_jobs",
    [SQL_NOTIFY] = "NOTIFY sched_jobs",
    [SQL_SHARE_JOBS] = "SELECT pg_advisory_xact_lock_shared" LOCK_NAMED_FOR("sched_jobs"),
    [SQL_LOCK_JOBS] = "SELECT pg_advisory_xact_lock" LOCK_NAMED_FOR("sched_jobs"),
    /* A deadlock takes two rows. Triggers change a second for a job in a line or a batch. */
    [SQL_NEEDS_LOCK] =
        "SELECT 1 FROM unnest($1::text[], $2::bigint[], $3::integer[]) AS named (key, id, is_only)"
        " WHERE (SELECT is_only = 0 OR serial IS NOT NULL OR batch IS NOT NULL FROM sched_jobs"
        " WHERE id = coalesce((SELECT id FROM sched_jobs WHERE key = named.key), named.id))"
        " LIMIT 1",
    [SQL_TAKE_TURN] = "SELECT pg_advisory_xact_lock" LOCK_NAMED_FOR("sched_locks"),
    [SQL_PUT] = NEW_JOB " RETURNING id",
    [SQL_FINISH] =
        "DELETE FROM sched_jobs USING unnest($1::bigint[], $2::bigint[]) AS done (id, fence)"
        " WHERE sched_jobs.id = done.id AND sched_jobs.fence = done.fence",
    [SQL_LOCK_KEY] = LOCK(KEY_LOCK),
    [SQL_LOCK_SERIAL] = LOCK(SERIAL_LOCK),
    [SQL_UNLOCK_KEY] = UNLOCK(KEY_LOCK, ""),
    [SQL_UNLOCK_SERIAL] = UNLOCK(SERIAL_LOCK, " AND contended = 0"),
    [SQL_WAKE_KEY] = WAKE(WAITS_FOR_KEY) "key = ANY ($1::text[])",
    [SQL_WAKE_LINE] =
        WAKE(PARKED) "id " ANY_OF(FIRST_PARKED("id", "name", " AND handler = line")
        " FROM unnest($1::text[], $2::text[]) AS lines (name, line)"),
};

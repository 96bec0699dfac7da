/* The SQL that both databases understand, as initialisers for an array of statements. Its includer
 * defines:
 *
 *   BY(index)                   the table of jobs, to be read through that index
 *   LINE_STATE                  the state, as sched_jobs_by_serial has it
 *   ANY_OF(rows)                follows a column, which must be among what SELECT `rows` gives
 *   AMONG(index, which)         a condition that picks rows that nobody else is changing
 *   CLAIM(state, and)           claims the first $4 jobs to run of handler $3
 *   FOR_UPDATE                  locks what a SELECT reads
 *
 * A condition on `state + 0` is one that must not decide which index is used. */
#ifndef CORE_QUEUE_STATEMENTS_H
#define CORE_QUEUE_STATEMENTS_H

#include "core/queue/queue_db.h"

// clang-format off

/* The numbers are those of enum job_state. */
#define PENDING "0"
#define RUNNING "1"
#define LAPSED "2"
#define DEAD "3"
#define DONE "4"
#define PARKED "5"
#define WAITS_FOR_KEY "6"
#define WAITS_FOR_BATCH "7"

#define LAPSE_ERROR "'its host died or lost its lease while running it'"

#define NOW "(SELECT coalesce(CAST($1 AS bigint), sched_now()))"
#define HELD " WHERE id = $1 AND fence = $2"
#define FILTER(name) " AND (CAST(" name " AS text) IS NULL OR handler = " name ")"

/* A partial index is used only by a query that repeats its condition. */
#define IN_STATE(state) "state <> " PARKED " AND state = " state
#define IN_LINE(state) "serial IS NOT NULL AND state IN (0, 5) AND " LINE_STATE " = " state

/* Whatever another program has stored, these give an integer and do not overflow. A fence must
 * change, so it starts again. */
#define ONE_MORE(count)                                                                            \
    "CASE WHEN " count " < 0 THEN 1 WHEN " count " < 2147483647 THEN CAST(" count                  \
    " AS integer) + 1 ELSE 2147483647 END"
#define NEXT_FENCE(fence)                                                                          \
    "CASE WHEN " fence " BETWEEN 0 AND 9223372036854775000 THEN CAST(" fence " AS bigint) + 1"     \
    " ELSE 1 END"

/* ---- Writing ---- */

/* schema.c says why a virtual time is kept as the lease. */
#define NEW_JOB                                                                                    \
    "INSERT INTO sched_jobs"                                                                       \
    " (lease, handler, data, key, recurrence, due, priority, serial, batch, state)"                \
    " VALUES ($1, $2, $3, $4, $5, $6 + $7 * coalesce(CAST($1 AS bigint), sched_now()),"            \
    " $8, $9, $10, $11)"
#define ON_SAME_KEY NEW_JOB " ON CONFLICT (key) DO UPDATE SET "
#define NEW_TERMS                                                                                  \
    "data = excluded.data, recurrence = excluded.recurrence, priority = excluded.priority,"        \
    " serial = excluded.serial"
#define WITHOUT_MISSED(recurrence)                                                                 \
    "replace(replace(replace(" recurrence ", ' all ', ' '), ' once ', ' '), ' skip ', ' ')"

/* The newest job that had the key when it ended. */
#define LAST_WITH_KEY(key, and)                                                                    \
    "(SELECT id FROM " BY("by_former_key") " WHERE former_key = " key " AND dead_job IS NULL" and  \
    " ORDER BY id DESC LIMIT 1)"
#define IS_DEAD " AND state + 0 = " DEAD
#define REVIVE                                                                                     \
    "UPDATE sched_jobs AS job SET state = " PENDING ", attempts = 0, lapses = 0, due = " NOW ","   \
    " first_due = NULL, ended = NULL, key = coalesce(key, former_key), former_key = NULL"          \
    " WHERE (SELECT id FROM sched_jobs WHERE key = job.former_key) IS NULL AND "

#define IS_RECURRING "recurrence IS NOT NULL AND state + 0 NOT IN (" DEAD ", " DONE ")"
#define IS_EARLY "state IN (" PENDING ", " LAPSED ") AND due > " NOW
#define PURGE(index, which)                                                                        \
    "DELETE FROM sched_jobs WHERE "                                                                \
    AMONG(index, which FILTER("$2") " AND NOT (" IS_RECURRING ") LIMIT $3")

#define WRITING_STATEMENTS                                                                         \
    [SQL_KEEP] = ON_SAME_KEY "attempts = sched_jobs.attempts RETURNING id",                        \
    [SQL_REPLACE] =                                                                                \
        ON_SAME_KEY NEW_TERMS ", id = excluded.id, handler = excluded.handler,"                    \
        " due = excluded.due, batch = excluded.batch, state = " PENDING ", attempts = 0,"          \
        " lapses = 0, fence = " NEXT_FENCE("sched_jobs.fence") ", lease = NULL, first_due = NULL," \
        " error = NULL, result = NULL, next_due = NULL, triggered = NULL"                          \
        " WHERE sched_jobs.recurrence IS NULL OR excluded.recurrence IS NOT NULL RETURNING id",    \
    [SQL_DECLARE] =                                                                                \
        ON_SAME_KEY NEW_TERMS ","                                                                  \
        " state = coalesce(nullif(sched_jobs.state, " PARKED "), " PENDING ")"                     \
        " WHERE sched_jobs.handler = excluded.handler AND sched_jobs.state <> " DEAD " AND "       \
        WITHOUT_MISSED("sched_jobs.recurrence") " = " WITHOUT_MISSED("excluded.recurrence")        \
        " RETURNING id",                                                                           \
    [SQL_DROP_IF_DUE] = "DELETE FROM sched_jobs WHERE id = $1 AND due = $2",                       \
    [SQL_CLOSE_BATCH] =                                                                            \
        "UPDATE sched_jobs SET succeeded = 0, (remaining, state) = (SELECT count(*),"              \
        " CASE count(*) WHEN 0 THEN " PENDING " ELSE " WAITS_FOR_BATCH " END"                      \
        " FROM sched_jobs WHERE id > $1 AND batch = $1) WHERE id = $1",                            \
    [SQL_CANCEL_ID] = "DELETE FROM sched_jobs WHERE id = $1",                                      \
    [SQL_CANCEL_KEY] = "DELETE FROM sched_jobs WHERE key = $1",                                    \
    [SQL_CANCEL_FORMER_KEY] = "DELETE FROM sched_jobs WHERE id = " LAST_WITH_KEY("$1", ""),        \
    [SQL_REVIVE_ID] = REVIVE "id = $2" IS_DEAD,                                                    \
    [SQL_REVIVE_KEY] =                                                                             \
        REVIVE "id = coalesce((SELECT id FROM sched_jobs WHERE key = $2), "                        \
        LAST_WITH_KEY("$2", IS_DEAD) ")" IS_DEAD,                                                  \
    [SQL_REVIVE_ALL] =                                                                             \
        REVIVE IN_STATE(DEAD) FILTER("$2")                                                         \
        " AND (former_key IS NULL OR id = " LAST_WITH_KEY("job.former_key", IS_DEAD) ")",          \
    [SQL_TRIGGER] =                                                                                \
        "UPDATE sched_jobs SET triggered = CASE state WHEN " RUNNING " THEN 1 END,"                \
        " next_due = CASE WHEN " IS_EARLY " AND first_due IS NULL THEN due ELSE next_due END,"     \
        " due = CASE WHEN " IS_EARLY " THEN " NOW " ELSE due END"                                  \
        " WHERE " IS_RECURRING " AND CASE WHEN EXISTS (SELECT 1 FROM sched_jobs WHERE key = $2"    \
        " AND recurrence || '' <> '') THEN key = $2 ELSE handler = $2 END",                        \
    [SQL_PURGE] = PURGE("by_priority", IN_STATE("$1")),                                            \
    [SQL_PURGE_PARKED] = PURGE("by_serial", IN_LINE("$1"))

/* ---- Claiming ----
 *
 * A handler's jobs are indexed by priority and then by time, so due ones are found with one step in
 * the index for each priority, however many future jobs there are. */

#define OF_HANDLER(state, handler)                                                                 \
    " FROM " BY("by_priority") " WHERE " IN_STATE(state) " AND handler = " handler
#define TOP_PRIORITY(state, handler, and)                                                          \
    "(SELECT priority" OF_HANDLER(state, handler) and " ORDER BY priority DESC LIMIT 1)"
#define LEVELS(state, handler, goes_on)                                                            \
    "WITH RECURSIVE levels (level) AS (SELECT " TOP_PRIORITY(state, handler, "")                   \
    " UNION ALL SELECT " TOP_PRIORITY(state, handler, " AND priority < level")                     \
    " FROM levels WHERE " goes_on ")"
#define LEVEL_DUE(state, handler, and)                                                             \
    "(SELECT due" OF_HANDLER(state, handler) " AND priority = level" and " ORDER BY due LIMIT 1)"
#define FIRST_DUE(state)                                                                           \
    "(" LEVELS(state, "$2", LEVEL_DUE(state, "$2", "") " > " NOW)                                  \
    " SELECT min(" LEVEL_DUE(state, "$2", "") ") FROM levels)"

#define SET_CLAIMED(lease)                                                                         \
    " sched_jobs SET state = " RUNNING ", lease = " lease ", fence = " NEXT_FENCE("fence") ","     \
    " attempts = " ONE_MORE("attempts")
#define CLAIMED(fence, attempts, lease)                                                            \
    " id, " fence ", " attempts ", lapses, coalesce(first_due, due), " lease ", priority, data,"   \
    " key, recurrence, serial, CASE error WHEN " LAPSE_ERROR " THEN 1 END, batch,"                 \
    " coalesce(dead_job, next_due, succeeded)"

#define CLAIMING_STATEMENTS                                                                        \
    [SQL_NOW] = "SELECT sched_now()",                                                              \
    [SQL_PEEK] = "SELECT " NOW ", " FIRST_DUE(PENDING) ", " FIRST_DUE(LAPSED),                     \
    [SQL_CLAIM] = CLAIM(PENDING, ""),                                                              \
    [SQL_CLAIM_LAPSED] = CLAIM(LAPSED, " AND CAST(attempts AS bigint) <= $5"),                     \
    [SQL_DETAILS] =                                                                                \
        "SELECT dead_job, former_key, result, next_due, succeeded, died, cancelled,"               \
        " (SELECT serial FROM sched_jobs WHERE id = job.dead_job)"                                 \
        " FROM sched_jobs AS job WHERE id = $1",                                                   \
    [SQL_RENEW] =                                                                                  \
        "UPDATE sched_jobs SET lease = CASE fence WHEN $3 THEN " NOW " + $4 ELSE lease END"        \
        " WHERE id = $2 RETURNING fence, attempts",                                                \
    [SQL_READ_RATE] = "SELECT " NOW ", (SELECT started FROM sched_rates WHERE handler = $2)",      \
    [SQL_WRITE_RATE] =                                                                             \
        "INSERT INTO sched_rates VALUES ($1, $2)"                                                  \
        " ON CONFLICT (handler) DO UPDATE SET started = excluded.started"

/* ---- Recording ---- */

#define LET_GO "UPDATE sched_jobs SET fence = fence + 1, lease = NULL,"

#define RECORDING_STATEMENTS                                                                       \
    [SQL_REPORT_DEATH] =                                                                           \
        "INSERT INTO sched_jobs (handler, data, former_key, due, first_due, priority, dead_job,"   \
        " attempts, result) SELECT handler, data, key, $5, coalesce(first_due, due), 2147483647,"  \
        " id, $3, $4 FROM sched_jobs" HELD FOR_UPDATE,                                             \
    [SQL_COPY] =                                                                                   \
        "INSERT INTO sched_jobs (handler, data, priority, serial, due, state, attempts, error,"    \
        " result, ended, expires) SELECT handler, data, priority, serial,"                         \
        " coalesce(first_due, due), $3, $4, $5, $6, $7, $8 FROM sched_jobs" HELD FOR_UPDATE,       \
    [SQL_LEAVE_BATCH] = "UPDATE sched_jobs SET state = " DONE ", batch = NULL, ended = $3" HELD,   \
    [SQL_END] =                                                                                    \
        LET_GO " state = $3, attempts = $4, error = $5, result = $6, ended = $7, expires = $8,"    \
        " former_key = key, key = NULL, batch = NULL" HELD,                                        \
    [SQL_RECUR] =                                                                                  \
        LET_GO " state = " PENDING ", attempts = 0, lapses = 0, first_due = NULL, error = NULL,"   \
        " due = CASE triggered WHEN 1 THEN CAST($4 AS bigint) ELSE CAST($3 AS bigint) END,"        \
        " next_due = CASE triggered WHEN 1 THEN $3 END, triggered = NULL, result = $5" HELD,       \
    [SQL_POSTPONE] =                                                                               \
        LET_GO " state = $3, attempts = $4, lapses = $5, first_due = $6, due = coalesce($7, due)," \
        " error = nullif(coalesce($8, error), '')" HELD,                                           \
    /* In turn: the claim holds (had it not been made, another host's could have its fence, but    \
     * not its lease); its commit may be on its way, and is waited for; it has lapsed; the job has \
     * been given up for that lapse. */                                                            \
    [SQL_UNCLAIM] =                                                                                \
        LET_GO " state = $3, attempts = $4, lapses = $5, ended = NULL,"                            \
        " key = CASE state WHEN " DEAD " THEN former_key ELSE key END,"                            \
        " former_key = CASE WHEN state <> " DEAD " THEN former_key END,"                           \
        " error = CASE WHEN fence <= $2 THEN error END WHERE id = $1 AND ("                        \
        " fence = $2 AND lease = coalesce($6, lease) OR fence = $2 - 1"                            \
        " OR fence = $2 + 1 AND state + 0 = " LAPSED " AND lapses > $5"                            \
        " OR fence = $2 + 3" IS_DEAD " AND error = '" HOST_KEPT_DYING "')"

/* ---- Locks ---- */

#define KEY_LOCK "0"
#define SERIAL_LOCK "1"
#define OUR_LOCK(kind) " WHERE kind = " kind " AND name = $1 AND holder = $2"
#define NEW_LOCK "INSERT INTO sched_locks (kind, name, holder, lease) "
#define PARK(state, kind)                                                                          \
    LET_GO " state = " state ", attempts = attempts - 1"                                           \
    " WHERE id = $3 AND NOT EXISTS (SELECT 1 FROM sched_locks" OUR_LOCK(kind) ") RETURNING id"
#define RENEW_LOCK(kind) "UPDATE sched_locks SET lease = $3" OUR_LOCK(kind) " RETURNING 1"

#define WAKE(state)                                                                                \
    "UPDATE sched_jobs SET state = CASE WHEN lapses > 0 THEN " LAPSED " ELSE " PENDING " END"      \
    " WHERE state + 0 = " state " AND "
#define FIRST_PARKED(column, serial, and)                                                          \
    "(SELECT " column " FROM " BY("by_serial") " WHERE " IN_LINE(PARKED) " AND serial = " serial   \
    and " ORDER BY handler, priority DESC, due, id LIMIT 1)"
/* Each handler's first parked job, for the values that `names` gives as `name`. */
#define WAKE_LINES(names)                                                                          \
    "WITH RECURSIVE lines (name, line) AS ("                                                       \
    " SELECT name, " FIRST_PARKED("handler", "name", "") " FROM " names " UNION ALL"               \
    " SELECT name, " FIRST_PARKED("handler", "name", " AND handler > line")                        \
    " FROM lines WHERE line IS NOT NULL) "                                                         \
    WAKE(PARKED) "id " ANY_OF(FIRST_PARKED("id", "name", " AND handler = line") " FROM lines")

#define LOCKING_STATEMENTS                                                                         \
    [SQL_PARK_FOR_KEY] = PARK(WAITS_FOR_KEY, KEY_LOCK),                                            \
    [SQL_PARK_FOR_SERIAL] = PARK(PARKED, SERIAL_LOCK),                                             \
    [SQL_PARK_LINE] =                                                                              \
        "UPDATE sched_jobs SET state = " PARKED ", fence = " NEXT_FENCE("fence") " WHERE "         \
        AMONG("by_serial", IN_LINE(PENDING) " AND serial = $1 AND handler = $2"                    \
              " AND priority = $3 AND due <= $4 LIMIT 10000"),                                     \
    [SQL_CONTEND] =                                                                                \
        "UPDATE sched_locks SET contended = 1"                                                     \
        " WHERE kind = " SERIAL_LOCK " AND name = $1 AND contended = 0",                           \
    [SQL_RENEW_KEY] = RENEW_LOCK(KEY_LOCK),                                                        \
    [SQL_RENEW_SERIAL] = RENEW_LOCK(SERIAL_LOCK),                                                  \
    [SQL_UNLOCK_CONTENDED] = "DELETE FROM sched_locks" OUR_LOCK(SERIAL_LOCK) " RETURNING 1",       \
    [SQL_WAKE_LINES] = WAKE_LINES("(SELECT CAST($1 AS text) AS name) AS names")

/* ---- Sweeping ---- */

#define FIRST_HANDLER(state, and)                                                                  \
    "(SELECT handler FROM " BY("by_priority") " WHERE " IN_STATE(state) and                        \
    " ORDER BY handler LIMIT 1)"
/* One step in the index for each handler, however many jobs it has. */
#define HANDLERS_IN(table, state)                                                                  \
    table " (name) AS (SELECT " FIRST_HANDLER(state, "")                                           \
    " UNION ALL SELECT " FIRST_HANDLER(state, " AND handler > name")                               \
    " FROM " table " WHERE name IS NOT NULL)"

#define SWEEPING_STATEMENTS                                                                        \
    [SQL_REAP] =                                                                                   \
        "UPDATE sched_jobs SET state = " LAPSED ", fence = " NEXT_FENCE("fence") ", lease = NULL," \
        " lapses = " ONE_MORE("lapses") ", error = " LAPSE_ERROR " WHERE "                         \
        AMONG("by_priority", IN_STATE(RUNNING) " AND CAST(coalesce(lease, 0) AS bigint) < " NOW),  \
    [SQL_EXPIRE] =                                                                                 \
        "DELETE FROM sched_jobs WHERE " AMONG("by_expiry", "expires <= " NOW " LIMIT $2"),         \
    [SQL_HAS_OLD_LOCKS] = "SELECT " NOW " FROM sched_locks WHERE lease < " NOW " LIMIT 1",         \
    [SQL_REAP_SERIALS] = WAKE_LINES("sched_locks WHERE kind = " SERIAL_LOCK " AND lease < $1"),    \
    [SQL_REAP_LOCKS] = "DELETE FROM sched_locks WHERE lease < $1",                                 \
    [SQL_WAKE_FREE_KEYS] =                                                                         \
        WAKE(WAITS_FOR_KEY) AMONG("by_priority", IN_STATE(WAITS_FOR_KEY) " AND NOT EXISTS"         \
        " (SELECT 1 FROM sched_locks WHERE kind = " KEY_LOCK " AND name = CAST(key AS text))"),    \
    [SQL_HANDLERS] =                                                                               \
        "WITH RECURSIVE " HANDLERS_IN("pending", PENDING) ", " HANDLERS_IN("lapsed", LAPSED)       \
        " SELECT name FROM pending WHERE name IS NOT NULL"                                         \
        " UNION ALL SELECT name FROM lapsed WHERE name IS NOT NULL LIMIT $1"

/* ---- Reading ---- */

#define COUNT(index, which) "(SELECT count(*) FROM " BY(index) " WHERE " which FILTER("$1") ")"
#define IN_STATES(states) "state <> " PARKED " AND state IN (" states ")"
#define WAITING PENDING ", " LAPSED ", " WAITS_FOR_KEY ", " WAITS_FOR_BATCH
#define BACKLOG(state, index, which, groups)                                                       \
    "SELECT * FROM (SELECT handler, " state ", count(*),"                                          \
    " count(CASE WHEN due <= " NOW " THEN 1 END),"                                                 \
    " " NOW " - CASE WHEN min(due) BETWEEN 0 AND " NOW " THEN min(due) END"                        \
    " FROM " BY(index) " WHERE " which " GROUP BY " groups ") AS backlog"
#define JOBS                                                                                       \
    "SELECT id, state, attempts, due, priority, ended, handler, data, coalesce(key, former_key),"  \
    " recurrence, serial, error, CASE WHEN dead_job IS NULL THEN result END FROM "
#define UNEXPIRED " AND coalesce(expires > " NOW ", true)"

#define READING_STATEMENTS                                                                         \
    [SQL_COUNT] =                                                                                  \
        "SELECT " COUNT("by_priority", IN_STATES(WAITING)) " + "                                   \
        COUNT("by_serial", IN_LINE(PARKED)) ", " COUNT("by_priority", IN_STATE(RUNNING)) ", "      \
        COUNT("by_priority", IN_STATE(DEAD)),                                                      \
    [SQL_BACKLOG] =                                                                                \
        BACKLOG("state", "by_priority", IN_STATES(WAITING ", " RUNNING ", " DEAD),                 \
                "state, handler ORDER BY state DESC, handler") " UNION ALL "                       \
        BACKLOG(PARKED, "by_serial", IN_LINE(PARKED), "serial, " LINE_STATE ", handler"),          \
    [SQL_LIST] =                                                                                   \
        JOBS BY("by_priority") " WHERE " IN_STATE("$2") FILTER("$3") UNEXPIRED                     \
        " ORDER BY handler, priority DESC, due, id LIMIT $4",                                      \
    [SQL_LIST_PARKED] =                                                                            \
        JOBS BY("by_serial") " WHERE " IN_LINE("$2") FILTER("$3") UNEXPIRED " LIMIT $4",           \
    [SQL_LIST_RECURRING] =                                                                         \
        JOBS BY("recurring") " WHERE " IS_RECURRING " ORDER BY handler LIMIT $1",                  \
    [SQL_GET_ID] = JOBS "sched_jobs WHERE id = $2" UNEXPIRED,                                      \
    [SQL_GET_KEY] =                                                                                \
        JOBS "sched_jobs WHERE id = coalesce((SELECT id FROM sched_jobs WHERE key = $2), "         \
        LAST_WITH_KEY("$2", UNEXPIRED) ")"

#define SHARED_STATEMENTS                                                                          \
    WRITING_STATEMENTS, CLAIMING_STATEMENTS, RECORDING_STATEMENTS, LOCKING_STATEMENTS,             \
    SWEEPING_STATEMENTS, READING_STATEMENTS

// clang-format on

#endif

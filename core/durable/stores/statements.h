/* The SQL that both databases understand, as initialisers for an array of statements. Its includer
 * defines AMONG(select), which makes a set of ids that nobody else is changing. */
#ifndef LSCHED_DURABLE_STATEMENTS_H
#define LSCHED_DURABLE_STATEMENTS_H

#include "../store.h"

/* The numbers are those of enum job_state. */
#define PENDING "0"
#define RUNNING "1"
#define LAPSED "2"
#define DEAD "3"

#define LAPSE_ERROR "'its host died or lost its lease while running it'"

#define NOW "(SELECT sched_now())"
#define HELD " WHERE id = $1 AND fence = $2"
#define ON_SAME_KEY " ON CONFLICT (key) WHERE key IS NOT NULL DO UPDATE SET "

#define NEW_JOB                                                                                    \
    " INTO sched_jobs (handler, data, key, schedule, due)"                                         \
    " VALUES ($1, $2, $3, $4, $5 + $6 * sched_now())"

#define REVIVE                                                                                     \
    "UPDATE sched_jobs SET state = " PENDING ", attempts = 0, lapses = 0, slot = NULL, due = " NOW \
    " WHERE state = " DEAD

#define FIRST_DUE(state)                                                                           \
    "(SELECT due FROM sched_jobs WHERE state = " state " AND handler = $1 ORDER BY due LIMIT 1)"

#define CLAIM(which)                                                                               \
    "UPDATE sched_jobs SET state = " RUNNING ", lease = " NOW " + $1, fence = fence + 1,"          \
    " attempts = attempts + 1 WHERE id " AMONG(                                                    \
        "SELECT id FROM sched_jobs WHERE " which " AND handler = $2 AND due <= " NOW               \
        " ORDER BY due, id LIMIT $3") " RETURNING id, fence, attempts, lapses,"                    \
                                      " coalesce(slot, due), data, key, schedule,"                 \
                                      " CASE error WHEN " LAPSE_ERROR " THEN 1 ELSE 0 END"

#define COUNT(states) "(SELECT count(*) FROM sched_jobs WHERE state IN (" states "))"

// clang-format off
#define SHARED_STATEMENTS                                                                          \
    [SQL_COMMIT] = "COMMIT",                                                                       \
    [SQL_ROLLBACK] = "ROLLBACK",                                                                   \
    [SQL_NOW] = "SELECT sched_now()",                                                              \
    [SQL_VERSION] = "SELECT max(version) FROM sched_schema",                                       \
    [SQL_DECLARE] =                                                                                \
        "INSERT" NEW_JOB ON_SAME_KEY "data = excluded.data"                                        \
        " WHERE sched_jobs.handler = excluded.handler"                                             \
        " AND sched_jobs.schedule = excluded.schedule AND sched_jobs.state <> " DEAD               \
        " RETURNING id",                                                                           \
    [SQL_CANCEL_ID] = "DELETE FROM sched_jobs WHERE id = $1",                                      \
    [SQL_CANCEL_KEY] = "DELETE FROM sched_jobs WHERE key = $1",                                    \
    [SQL_DROP_IF_DUE] = "DELETE FROM sched_jobs WHERE id = $1 AND due = $2",                       \
    [SQL_REVIVE_ID] = REVIVE " AND id = $1",                                                       \
    [SQL_REVIVE_KEY] = REVIVE " AND key = $1",                                                     \
    [SQL_REVIVE_ALL] = REVIVE,                                                                     \
    [SQL_PEEK] = "SELECT sched_now(), " FIRST_DUE(PENDING) ", " FIRST_DUE(LAPSED),                 \
    [SQL_CLAIM] = CLAIM("state = " PENDING),                                                       \
    [SQL_CLAIM_LAPSED] = CLAIM("state = " LAPSED " AND attempts < $4"),                            \
    [SQL_RENEW] = "UPDATE sched_jobs SET lease = " NOW " + $3" HELD " RETURNING id",               \
    [SQL_SETTLE] =                                                                                 \
        "UPDATE sched_jobs SET fence = fence + 1, lease = NULL, state = $3, attempts = $4,"        \
        " lapses = $5, slot = $6, due = coalesce($7, due),"                                        \
        " error = nullif(coalesce($8, error), '')" HELD,                                           \
    [SQL_COPY_DEAD] =                                                                              \
        "INSERT INTO sched_jobs (handler, data, state, due, attempts, error)"                      \
        " SELECT handler, data, " DEAD ", coalesce(slot, due), $3, $4 FROM sched_jobs" HELD,       \
    [SQL_REAP] =                                                                                   \
        "UPDATE sched_jobs SET state = " LAPSED ", fence = fence + 1, lease = NULL,"               \
        " lapses = lapses + 1, error = " LAPSE_ERROR " WHERE id "                                    \
        AMONG("SELECT id FROM sched_jobs WHERE state = " RUNNING " AND lease < " NOW),             \
    /* One step in the index for each handler, however many jobs it has. */                        \
    [SQL_HANDLERS] =                                                                               \
        "WITH RECURSIVE names (name) AS ("                                                         \
        " SELECT min(handler) FROM sched_jobs WHERE state = " PENDING                              \
        " UNION ALL SELECT (SELECT min(handler) FROM sched_jobs"                                   \
        "  WHERE state = " PENDING " AND handler > name) FROM names WHERE name IS NOT NULL)"       \
        " SELECT name FROM names WHERE name IS NOT NULL LIMIT 1000",                               \
    [SQL_COUNT] = "SELECT " COUNT(PENDING ", " LAPSED) ", " COUNT(RUNNING) ", " COUNT(DEAD),       \
    [SQL_LIST] =                                                                                   \
        "SELECT id, attempts, due, handler, data, key, schedule, error FROM sched_jobs"            \
        " WHERE state = $1 ORDER BY handler, due, id LIMIT $2"

/* Every column but the id, the handler and the time, which each database has its own words for. */
#define SHARED_COLUMNS                                                                             \
    " data text,"                                                                                  \
    " key text,"                                                                                   \
    " schedule text,"                                                                              \
    " state smallint NOT NULL DEFAULT " PENDING ","                                                \
    " attempts integer NOT NULL DEFAULT 0,"                                                        \
    " lapses integer NOT NULL DEFAULT 0,"                                                          \
    " fence bigint NOT NULL DEFAULT 0,"                                                            \
    " lease bigint,"                                                                               \
    " slot bigint,"                                                                                \
    " error text"

#define SHARED_SCHEMA                                                                              \
    "CREATE UNIQUE INDEX sched_jobs_by_key ON sched_jobs (key) WHERE key IS NOT NULL;"             \
    "CREATE TABLE sched_schema (version integer NOT NULL);"                                        \
    "INSERT INTO sched_schema VALUES (1);"
// clang-format on

#endif

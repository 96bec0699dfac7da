/* The SQL that both databases understand, as initialisers for an array of statements. Its includer
 * defines BY_DUE, the table of jobs as read through that index, and AMONG(which), a condition for
 * those of its rows that nobody else is changing. */
#ifndef CORE_QUEUE_STATEMENTS_H
#define CORE_QUEUE_STATEMENTS_H

#include "core/queue/store.h"

/* The numbers are those of enum job_state. */
#define PENDING "0"
#define RUNNING "1"
#define LAPSED "2"
#define DEAD "3"

#define LAPSE_ERROR "'its host died or lost its lease while running it'"

#define NOW "(SELECT sched_now())"
#define HELD " WHERE id = $1 AND fence = $2"
#define ON_SAME_KEY " ON CONFLICT (key) WHERE key IS NOT NULL DO UPDATE SET "

/* Whatever another program has stored, these give an integer and do not overflow. A fence must
 * change, so it starts again. */
#define ONE_MORE(count)                                                                            \
    "CASE WHEN " count " < 0 THEN 1 WHEN " count " < 2147483647 THEN CAST(" count                  \
    " AS integer) + 1 ELSE 2147483647 END"
#define NEXT_FENCE                                                                                 \
    "CASE WHEN fence BETWEEN 0 AND 9223372036854775000 THEN CAST(fence AS bigint) + 1 ELSE 1 END"

#define NEW_JOB                                                                                    \
    " INTO sched_jobs (handler, data, key, schedule, due)"                                         \
    " VALUES ($1, $2, $3, $4, $5 + $6 * sched_now())"

#define REVIVE                                                                                     \
    "UPDATE sched_jobs SET state = " PENDING ", attempts = 0, lapses = 0, slot = NULL, due = " NOW \
    " WHERE state = " DEAD

#define FIRST_DUE(state)                                                                           \
    "(SELECT due FROM " BY_DUE " WHERE state = " state " AND handler = $1 ORDER BY due LIMIT 1)"

#define FIRST_HANDLER(which)                                                                       \
    "(SELECT handler FROM " BY_DUE " WHERE state = " PENDING which " ORDER BY handler LIMIT 1)"

#define COUNT(states) "(SELECT count(*) FROM " BY_DUE " WHERE state IN (" states "))"

// clang-format off
#define CLAIM(which)                                                                               \
    "UPDATE sched_jobs SET state = " RUNNING ", lease = " NOW " + $1, fence = " NEXT_FENCE ","     \
    " attempts = " ONE_MORE("attempts") " WHERE "                                                  \
    AMONG(which " AND handler = $2 AND due <= " NOW " ORDER BY due, id LIMIT $3")                  \
    " RETURNING id, fence, attempts, lapses, coalesce(slot, due), data, key, schedule,"            \
    " CASE error WHEN " LAPSE_ERROR " THEN 1 ELSE 0 END, lease"

#define SHARED_STATEMENTS                                                                          \
    [SQL_NOW] = "SELECT sched_now()",                                                              \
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
    [SQL_CLAIM_LAPSED] = CLAIM("state = " LAPSED " AND CAST(attempts AS bigint) <= $4"),           \
    /* In turn: the claim holds (had it not been made, another host's could have its fence, but    \
     * not its lease); its commit may be on its way, and is waited for; it has lapsed; the job has \
     * been given up for that lapse. */                                                            \
    [SQL_UNCLAIM] =                                                                                \
        "UPDATE sched_jobs SET fence = fence + 1, lease = NULL, state = $3, attempts = $4,"        \
        " lapses = $5, error = CASE WHEN fence <= $2 THEN error END WHERE id = $1 AND ("           \
        " fence = $2 AND lease = coalesce($6, lease) OR fence = $2 - 1"                            \
        " OR fence = $2 + 1 AND state = " LAPSED " AND lapses > $5"                                \
        " OR fence = $2 + 3 AND state = " DEAD " AND error = '" DB_HOST_KEPT_DYING "')",        \
    [SQL_RENEW] =                                                                                  \
        "UPDATE sched_jobs SET lease = CASE fence WHEN $2 THEN " NOW " + $3 ELSE lease END"        \
        " WHERE id = $1 RETURNING fence",                                                          \
    [SQL_ACK] =                                                                                 \
        "UPDATE sched_jobs SET fence = fence + 1, lease = NULL, state = $3, attempts = $4,"        \
        " lapses = $5, slot = $6, due = coalesce($7, due),"                                        \
        " error = nullif(coalesce($8, error), '')" HELD,                                           \
    [SQL_COPY_DEAD] =                                                                              \
        "INSERT INTO sched_jobs (handler, data, state, due, attempts, error)"                      \
        " SELECT handler, data, " DEAD ", coalesce(slot, due), $3, $4 FROM sched_jobs" HELD,       \
    [SQL_REAP] =                                                                                   \
        "UPDATE sched_jobs SET state = " LAPSED ", fence = " NEXT_FENCE ", lease = NULL,"          \
        " lapses = " ONE_MORE("lapses") ", error = " LAPSE_ERROR " WHERE "                         \
        AMONG("state = " RUNNING " AND CAST(coalesce(lease, 0) AS bigint) < " NOW),                \
    /* One step in the index for each handler, however many jobs it has. */                        \
    [SQL_HANDLERS] =                                                                               \
        "WITH RECURSIVE names (name) AS ("                                                         \
        " SELECT " FIRST_HANDLER("") " UNION ALL SELECT " FIRST_HANDLER(" AND handler > name")     \
        " FROM names WHERE name IS NOT NULL)"                                                      \
        " SELECT name FROM names WHERE name IS NOT NULL LIMIT 1000",                               \
    [SQL_COUNT] = "SELECT " COUNT(PENDING ", " LAPSED) ", " COUNT(RUNNING) ", " COUNT(DEAD),       \
    [SQL_LIST] =                                                                                   \
        "SELECT id, attempts, due, handler, data, key, schedule, error FROM " BY_DUE               \
        " WHERE state = $1 ORDER BY handler, due, id LIMIT $2"
// clang-format on

#endif

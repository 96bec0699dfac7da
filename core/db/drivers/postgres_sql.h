/* PostgreSQL's statements. */
#ifndef CORE_DB_DRIVERS_POSTGRES_SQL_H
#define CORE_DB_DRIVERS_POSTGRES_SQL_H

#include "core/db/drivers/statements.h"

/* Not by id, which the planner looks for all through sched_jobs_by_due if the table was empty when
 * it was last analysed. */
#define AMONG(which)                                                                               \
    "ctid = ANY (ARRAY(SELECT ctid FROM sched_jobs WHERE " which " FOR UPDATE SKIP LOCKED))"
#define BY_DUE "sched_jobs" /* see SQL_SET_UP */

// clang-format off
static const char *const SQL[SQL_STATEMENTS] = {
    SHARED_STATEMENTS,
    [SQL_BEGIN] = "BEGIN ISOLATION LEVEL READ COMMITTED",
    [SQL_CONNECTION] =
        "SELECT pg_backend_pid(), current_setting('transaction_read_only')::boolean::integer",
    /* Unlike to_regclass, this sees what was committed while we waited for the lock. */
    [SQL_HAS_SCHEMA] =
        PARTS("relname") " FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace"
        " WHERE relname IN " PART_NAMES " AND nspname = ANY (current_schemas(false))",
    [SQL_LOCK_SCHEMA] = "SELECT pg_advisory_xact_lock(x'7363686564'::bigint)", /* "sched" */
    /* Dropping the table leaves the functions. */
    [SQL_CREATE_JOBS] =
        "DO $schema$ BEGIN "
        "CREATE OR REPLACE FUNCTION sched_now() RETURNS bigint LANGUAGE sql STABLE"
        " AS 'SELECT (extract(epoch FROM statement_timestamp()) * 1000000)::bigint';"
        "CREATE TABLE sched_jobs ("
        " id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,"
        " handler text COLLATE \"C\" NOT NULL,"
        " due bigint NOT NULL DEFAULT sched_now()," SHARED_COLUMNS ")"
        /* By default, vacuuming would wait for a fifth of the future jobs' number. */
        " WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 50000);"
        "CREATE INDEX sched_jobs_by_due ON sched_jobs (state, handler, due, id);"
        "CREATE OR REPLACE FUNCTION sched_announce() RETURNS trigger LANGUAGE plpgsql"
        " AS 'BEGIN NOTIFY sched_jobs; RETURN NULL; END';"
        "CREATE TRIGGER sched_announce AFTER INSERT ON sched_jobs"
        " EXECUTE FUNCTION sched_announce();"
        KEY_INDEX " END $schema$",
    [SQL_CREATE_VERSION] = "DO $schema$ BEGIN " VERSION_TABLE " END $schema$",
    /* A queue's statistics are always out of date, so the planner is left no choice. A host that is
     * frozen in a transaction must not keep its locks. Takes a timeout in milliseconds, and 1 if
     * the settings are to end with the transaction. */
    [SQL_SET_UP] =
        "SELECT set_config(name, value, $2) FROM (VALUES"
        " ('enable_seqscan', 'off'), ('enable_bitmapscan', 'off'), ('enable_sort', 'off'),"
        " ('enable_hashjoin', 'off'), ('enable_mergejoin', 'off'), ('enable_material', 'off'),"
        " ('jit', 'off'), ('plan_cache_mode', 'force_generic_plan'),"
        " ('default_transaction_isolation', 'read committed'),"
        " ('lock_timeout', $1),"
        " ('idle_in_transaction_session_timeout', '5s'),"
        " ('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'))"
        ") AS settings (name, value)",
    [SQL_REPLAN] = "DISCARD PLANS",
    [SQL_LISTEN] = "LISTEN sched_jobs",
    [SQL_NOTIFY] = "NOTIFY sched_jobs",
    [SQL_PUT] =
        "INSERT" NEW_JOB ON_SAME_KEY "id = DEFAULT, handler = excluded.handler,"
        " data = excluded.data, schedule = excluded.schedule, due = excluded.due, state = DEFAULT,"
        " attempts = 0, lapses = 0, fence = 0, lease = NULL, slot = NULL, error = NULL"
        " RETURNING id",
    /* All the claims at once, as two arrays. */
    [SQL_FINISH] =
        "DELETE FROM sched_jobs USING unnest($1::bigint[], $2::bigint[]) AS done (id, fence)"
        " WHERE sched_jobs.id = done.id AND sched_jobs.fence = done.fence",
};
// clang-format on

#endif

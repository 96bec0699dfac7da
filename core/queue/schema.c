/* A queue's tables, in each format that there has been. Nothing here may change once released,
 * so states are written as the numbers of enum job_state. */
#include "core/queue/queue_db.h"

// clang-format off

/* ---- Format 1 ---- */

#define COLUMNS_1                                                                                  \
    " data text,"                                                                                  \
    " key text,"                                                                                   \
    " schedule text,"                                                                              \
    " state smallint NOT NULL DEFAULT 0,"                                                          \
    " attempts integer NOT NULL DEFAULT 0,"                                                        \
    " lapses integer NOT NULL DEFAULT 0,"                                                          \
    " fence bigint NOT NULL DEFAULT 0,"                                                            \
    " lease bigint,"                                                                               \
    " slot bigint,"                                                                                \
    " error text"
#define KEY_INDEX_1                                                                                \
    "CREATE UNIQUE INDEX sched_jobs_by_key ON sched_jobs (key) WHERE key IS NOT NULL;"

static const char SQLITE_1[] =
    "CREATE TABLE sched_jobs ("
    " id integer PRIMARY KEY AUTOINCREMENT,"
    " handler text NOT NULL,"
    " due bigint NOT NULL CHECK (typeof(due) = 'integer')"
    "  DEFAULT (CAST((julianday('now') - 2440587.5) * 86400000 AS integer) * 1000)," COLUMNS_1 ");"
    "CREATE INDEX sched_jobs_by_due ON sched_jobs (state, handler, due);"
    KEY_INDEX_1;

/* Dropping the table leaves the functions. */
static const char POSTGRES_1[] =
    "CREATE OR REPLACE FUNCTION sched_now() RETURNS bigint LANGUAGE sql STABLE"
    " AS 'SELECT (extract(epoch FROM statement_timestamp()) * 1000000)::bigint';"
    "CREATE TABLE sched_jobs ("
    " id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,"
    " handler text COLLATE \"C\" NOT NULL,"
    " due bigint NOT NULL DEFAULT sched_now()," COLUMNS_1 ")"
    /* By default, vacuuming would wait for a fifth of the future jobs' number. */
    " WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 50000);"
    "CREATE INDEX sched_jobs_by_due ON sched_jobs (state, handler, due, id);"
    "CREATE OR REPLACE FUNCTION sched_announce() RETURNS trigger LANGUAGE plpgsql"
    " AS 'BEGIN NOTIFY sched_jobs; RETURN NULL; END';"
    "CREATE TRIGGER sched_announce AFTER INSERT ON sched_jobs EXECUTE FUNCTION sched_announce();"
    KEY_INDEX_1;

/* ---- Format 2 ----
 *
 * Other programs insert, replace and delete rows too, so triggers keep what must hold whoever
 * writes: a batch's counts, a fresh start for a replaced job, and a head for each line (see
 * locks.c). */

#define ADD(column) "ALTER TABLE sched_jobs ADD COLUMN " column ";"

/* A host of format 1 checks the version only when it connects. Renaming two columns makes every
 * statement fail with which it could store, claim, retry or revive a job. */
#define TABLES_2(priority, serial, text, lock_options)                                             \
    "ALTER TABLE sched_jobs RENAME COLUMN schedule TO recurrence;"                                 \
    "ALTER TABLE sched_jobs RENAME COLUMN slot TO first_due;"                                      \
    ADD("priority integer NOT NULL DEFAULT 0" priority)                                            \
    ADD("serial " text serial)                                                                     \
    /* Once it is dead or done. */                                                                 \
    ADD("former_key text") ADD("result text") ADD("ended bigint") ADD("expires bigint")            \
    /* The id of the job that completes its batch; and in that job, the batch's counts. */         \
    ADD("batch bigint")                                                                            \
    ADD("remaining integer") ADD("succeeded integer") ADD("died integer") ADD("cancelled integer") \
    /* This job only reports that one's death, whose error is in `result`. */                      \
    ADD("dead_job bigint")                                                                         \
    /* A recurring job's own next time during a triggered run; and 1 if it is owed such a run. */  \
    ADD("next_due bigint") ADD("triggered smallint")                                               \
    "UPDATE sched_jobs SET former_key = key, key = NULL WHERE state = 3 AND key IS NOT NULL;"      \
    "DROP TABLE IF EXISTS sched_locks; DROP TABLE IF EXISTS sched_rates;"                          \
    "CREATE TABLE sched_locks (kind smallint NOT NULL, name " text " NOT NULL,"                    \
    " holder bigint NOT NULL, lease bigint NOT NULL, contended smallint NOT NULL DEFAULT 0,"       \
    " PRIMARY KEY (kind, name))" lock_options ";"                                                  \
    "INSERT INTO sched_locks (kind, name, holder, lease)"                                          \
    " SELECT 0, key, 0, CAST(coalesce(lease, 0) AS bigint)"                                        \
    " FROM sched_jobs WHERE state = 1 AND key IS NOT NULL;"                                        \
    "CREATE TABLE sched_rates (handler text PRIMARY KEY, started bigint NOT NULL);"                \
    "DROP INDEX IF EXISTS sched_jobs_by_due; DROP INDEX IF EXISTS sched_jobs_by_key;"

/* Running jobs lie just before the pending ones, so that a claim changes few pages. The index of
 * keys is whole, or ON CONFLICT (key) would not find it. */
#define INDEXES_2(line_state, id)                                                                  \
    "CREATE INDEX IF NOT EXISTS sched_jobs_by_priority"                                            \
    " ON sched_jobs (state DESC, handler, priority DESC, due" id ") WHERE state <> 5;"             \
    "CREATE INDEX IF NOT EXISTS sched_jobs_by_serial"                                              \
    " ON sched_jobs (serial, " line_state ", handler, priority DESC, due" id ")"                   \
    " WHERE serial IS NOT NULL AND state IN (0, 5);"                                               \
    "CREATE UNIQUE INDEX IF NOT EXISTS sched_jobs_by_key ON sched_jobs (key);"                     \
    "CREATE INDEX IF NOT EXISTS sched_jobs_by_former_key"                                          \
    " ON sched_jobs (former_key" id ") WHERE former_key IS NOT NULL;"                              \
    "CREATE INDEX IF NOT EXISTS sched_jobs_by_expiry"                                              \
    " ON sched_jobs (expires) WHERE expires IS NOT NULL;"                                          \
    "CREATE INDEX IF NOT EXISTS sched_jobs_recurring"                                              \
    " ON sched_jobs (handler) WHERE recurrence IS NOT NULL;"

/* A new job that is due is parked at once if the one ahead of it in its line is parked, or is so
 * near that the two might be claimed together. One from a virtual clock has a lease, since a
 * trigger cannot tell whether that is due. */
#define IS_NEAR_2 "id BETWEEN NEW.id - 3000 AND NEW.id - 1"
#define MAY_PARK_2(now)                                                                            \
    "NEW.serial IS NOT NULL AND NEW.state = 0 AND NEW.lease IS NULL AND NEW.due <= " now
#define AHEAD_2(jobs, state)                                                                       \
    "SELECT id FROM " jobs " WHERE serial = NEW.serial AND state IN (0, 5) AND " state             \
    " AND handler = NEW.handler AND priority = NEW.priority AND due <= NEW.due"

#define WAS_IN_LINE_2 "OLD.serial IS NOT NULL AND OLD.state <> 1 AND OLD.state NOT IN (3, 4)"
#define LINE_COLUMNS_2 "handler, due, priority, serial"
#define WAKE_LINE_2(jobs, line_state, and)                                                         \
    "UPDATE sched_jobs SET state = CASE WHEN lapses > 0 THEN 2 ELSE 0 END"                         \
    " WHERE state + 0 = 5 AND id = (SELECT id FROM " jobs " WHERE serial = OLD.serial"             \
    " AND state IN (0, 5) AND " line_state " = 5 AND handler = OLD.handler"                        \
    " ORDER BY priority DESC, due, id LIMIT 1)" and ";"

/* `state` is the one in which the job leaves its batch. */
#define LEAVE_BATCH_2(state, ended)                                                                \
    "UPDATE sched_jobs SET remaining = remaining - 1,"                                             \
    " succeeded = coalesce(succeeded, 0) + CASE " state " WHEN 4 THEN 1 ELSE 0 END,"               \
    " died = coalesce(died, 0) + CASE " state " WHEN 3 THEN 1 ELSE 0 END,"                         \
    " cancelled = coalesce(cancelled, 0) + CASE WHEN " state " IN (3, 4) THEN 0 ELSE 1 END,"       \
    " state = CASE remaining WHEN 1 THEN 0 ELSE state END,"                                        \
    " due = CASE remaining WHEN 1 THEN coalesce(" ended ", due) ELSE due END"                      \
    " WHERE id = OLD.batch;"

/* Another program has given new data to a keyed one-shot. sched's own writes move the fence. */
#define IS_REPLACED_2 "NEW.key IS NOT NULL AND NEW.recurrence IS NULL AND NEW.fence = OLD.fence"
#define START_AFRESH_2                                                                             \
    "UPDATE sched_jobs SET state = 0, attempts = 0, lapses = 0, fence = fence + 1, lease = NULL,"  \
    " first_due = NULL, error = NULL, batch = NULL WHERE id = NEW.id;"

#define SQLITE_LINES_2 "sched_jobs INDEXED BY sched_jobs_by_serial"
#define SQLITE_INDEXES_2 INDEXES_2("state", "")
#define SQLITE_TRIGGER(name, event, condition, body)                                               \
    "CREATE TRIGGER " name " AFTER " event " ON sched_jobs WHEN " condition " BEGIN " body " END;"

static const char SQLITE_2[] =
    TABLES_2(" CHECK (typeof(priority) = 'integer')", " CHECK (typeof(serial) <> 'blob')", "text",
             " WITHOUT ROWID")
    SQLITE_INDEXES_2
    /* SQLite's own clock counts whole milliseconds. */
    SQLITE_TRIGGER("sched_park", "INSERT",
        MAY_PARK_2("(julianday('now') - 2440587.5) * 86400000000 + 2000"),
        "UPDATE sched_jobs SET state = 5 WHERE id = NEW.id"
        " AND (EXISTS (" AHEAD_2(SQLITE_LINES_2, "state = 5") ")"
        " OR EXISTS (SELECT 1 FROM (" AHEAD_2(SQLITE_LINES_2, "state = 0") " AND id <> NEW.id"
        " ORDER BY due DESC, id DESC LIMIT 1) WHERE " IS_NEAR_2 "));")
    SQLITE_TRIGGER("sched_wake_on_update", "UPDATE OF " LINE_COLUMNS_2, WAS_IN_LINE_2,
        WAKE_LINE_2(SQLITE_LINES_2, "state", ""))
    SQLITE_TRIGGER("sched_count_on_update", "UPDATE OF batch", "OLD.batch IS NOT NULL",
        LEAVE_BATCH_2("NEW.state", "NEW.ended"))
    /* One trigger, since every finished job pays for each. */
    SQLITE_TRIGGER("sched_delete", "DELETE", WAS_IN_LINE_2 " OR OLD.batch IS NOT NULL",
        WAKE_LINE_2(SQLITE_LINES_2, "state", " AND " WAS_IN_LINE_2) LEAVE_BATCH_2("0", "NULL"))
    SQLITE_TRIGGER("sched_replace", "UPDATE OF data", IS_REPLACED_2, START_AFRESH_2);

/* A function runs with its caller's settings, which may lead to other tables, or to a plan that was
 * made while the table was empty. */
#define POSTGRES_FUNCTION(name, body)                                                              \
    "CREATE OR REPLACE FUNCTION " name "() RETURNS trigger LANGUAGE plpgsql"                       \
    " SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off"           \
    " SET enable_sort = off SET jit = off SET plan_cache_mode = force_generic_plan"                \
    " AS $$ BEGIN " body " RETURN NEW; END $$;"
#define POSTGRES_TRIGGER(name, event, condition, function)                                         \
    "CREATE TRIGGER " name " " event " ON sched_jobs FOR EACH ROW WHEN (" condition ")"            \
    " EXECUTE FUNCTION " function "();"

/* The job ahead cannot be claimed or deleted until this commits, so its end sees the new one. */
#define HOLD_AHEAD_2(state, condition)                                                             \
    "EXISTS (SELECT FROM (" AHEAD_2("sched_jobs", "state + 0 = " state)                            \
    " ORDER BY due DESC, id DESC LIMIT 1 FOR KEY SHARE SKIP LOCKED) AS ahead WHERE " condition ")"

static const char POSTGRES_2[] =
    /* While this waits for the table, so does the application. */
    "SET LOCAL lock_timeout = '5s';"
    TABLES_2("", "", "text COLLATE \"C\"",
             " WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000)")
    "ALTER TABLE sched_jobs ALTER COLUMN id SET GENERATED BY DEFAULT;"
    /* A query on state + 0 leaves the planner no choice of index. */
    INDEXES_2("(state + 0)", ", id")
    /* In a stricter transaction, the lock could fail the application's own work. */
    POSTGRES_FUNCTION("sched_park",
        "IF current_setting('transaction_isolation') = 'read committed'"
        " AND (" HOLD_AHEAD_2("5", "true") " OR " HOLD_AHEAD_2("0", IS_NEAR_2) ")"
        " THEN NEW.state = 5; END IF;")
    POSTGRES_FUNCTION("sched_wake", WAKE_LINE_2("sched_jobs", "state + 0", "") "NOTIFY sched_jobs;")
    POSTGRES_FUNCTION("sched_count",
        LEAVE_BATCH_2("coalesce(NEW.state, 0)", "NEW.ended") "NOTIFY sched_jobs;")
    POSTGRES_FUNCTION("sched_replace", START_AFRESH_2)
    POSTGRES_TRIGGER("sched_park", "BEFORE INSERT", MAY_PARK_2("sched_now()"), "sched_park")
    POSTGRES_TRIGGER("sched_wake", "AFTER DELETE OR UPDATE OF " LINE_COLUMNS_2, WAS_IN_LINE_2,
        "sched_wake")
    POSTGRES_TRIGGER("sched_count", "AFTER DELETE OR UPDATE OF batch", "OLD.batch IS NOT NULL",
        "sched_count")
    POSTGRES_TRIGGER("sched_replace", "AFTER UPDATE OF data", IS_REPLACED_2, "sched_replace");

static const struct migration MIGRATIONS[] = {
    {{SQLITE_1, POSTGRES_1}, "sched_jobs_by_due"},
    {{SQLITE_2, POSTGRES_2}, "sched_jobs_by_priority"},
};

const struct schema QUEUE_SCHEMA = {
    "queue", "sched_jobs", "sched_schema", "SELECT max(version) FROM sched_schema",
    MIGRATIONS, sizeof MIGRATIONS / sizeof *MIGRATIONS,
    /* Statements name their index, and fail if it has been dropped. */
    .on_connect = {[DB_SQLITE] = SQLITE_INDEXES_2}};

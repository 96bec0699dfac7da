/* A queue's tables, in each format that there has been. */
#include "core/queue/store.h"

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
#define KEY_INDEX_1 "CREATE UNIQUE INDEX sched_jobs_by_key ON sched_jobs (key) WHERE key IS NOT NULL;"
#define DUE_INDEX_1 "CREATE INDEX IF NOT EXISTS sched_jobs_by_due ON sched_jobs (state, handler, due);"

static const char SQLITE_1[] =
    "CREATE TABLE sched_jobs ("
    " id integer PRIMARY KEY AUTOINCREMENT,"
    " handler text NOT NULL,"
    " due bigint NOT NULL CHECK (typeof(due) = 'integer')"
    "  DEFAULT (CAST((julianday('now') - 2440587.5) * 86400000 AS integer) * 1000)," COLUMNS_1 ");"
    DUE_INDEX_1 KEY_INDEX_1;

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

static const struct migration MIGRATIONS[] = {{{SQLITE_1, POSTGRES_1}, "sched_jobs_by_due"}};

const struct schema STORE_SCHEMA = {
    "queue", "sched_jobs", "sched_schema", "SELECT max(version) FROM sched_schema",
    MIGRATIONS, sizeof MIGRATIONS / sizeof *MIGRATIONS, {[DB_SQLITE] = DUE_INDEX_1}};

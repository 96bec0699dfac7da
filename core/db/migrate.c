#include "core/db/migrate.h"

#include "core/base/nanos.h"

#include <inttypes.h>
#include <stdio.h>

/* Upgrading a large table takes time, and other processes wait for the one that does it. */
#define UPGRADE_TIMEOUT (600 * LSCHED_SECOND)

static const char *const EXISTS[DB_DIALECTS] = {
    "SELECT 1 FROM sqlite_master WHERE name = $1",
    /* Unlike to_regclass, this sees what was committed while we waited for the lock. */
    ("SELECT 1 FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace"
     " WHERE relname = $1 AND nspname = ANY (current_schemas(false))")};

/* Until the transaction ends. The number spells "sched". SQLite has one writer anyway. */
static const char *const LOCK[DB_DIALECTS] = {
    [DB_POSTGRES] = "SELECT pg_advisory_xact_lock(x'7363686564'::bigint)"};

static bool exists(struct connection *connection, const char *name, int64_t *found) {
    struct query query = {EXISTS[connection->driver->dialect], .arguments = {datum_text(name)}};
    return connection_read_integer(connection, &query, found);
}

struct found {
    int64_t version; /* 0 if the tables are missing */
    int64_t is_recorded;
};

static bool refuse(struct connection *connection, int64_t version) {
    char error[DB_TEXT_SIZE];
    int known = connection->schema->version;
    snprintf(error, sizeof error,
             "its schema is version %" PRId64 ", and this sched knows only versions up to %d%s",
             version, known, version > known ? "; upgrade sched" : "");
    connection->db->failure = FAILURE_VERSION;
    return connection_fail(connection, error);
}

static bool find_version(struct connection *connection, struct found *found) {
    const struct schema *schema = connection->schema;
    int64_t has_tables, is_marked = false;
    *found = (struct found){0};
    if (!exists(connection, schema->version_table, &found->is_recorded) ||
        !exists(connection, schema->main_table, &has_tables))
        return false;
    if (found->is_recorded) {
        struct query query = {.sql = schema->read_version};
        if (!connection_read_integer(connection, &query, &found->version)) return false;
        if (found->version < 1 || found->version > schema->version)
            return refuse(connection, found->version);
        if (!has_tables) found->version = 0;
        return true;
    }
    for (int version = schema->version; has_tables && version > 0 && !is_marked; version--) {
        if (!exists(connection, schema->migrations[version - 1].mark, &is_marked)) return false;
        if (is_marked) found->version = version;
    }
    return true;
}

static bool is_current(const struct connection *connection, struct found found) {
    return found.is_recorded && found.version == connection->schema->version;
}

static bool record_version(struct connection *connection) {
    char sql[DB_TEXT_SIZE];
    const char *table = connection->schema->version_table;
    snprintf(sql, sizeof sql,
             "CREATE TABLE IF NOT EXISTS %s (version integer NOT NULL);"
             "DELETE FROM %s; INSERT INTO %s VALUES (%d);",
             table, table, table, connection->schema->version);
    return connection_run_script(connection, sql);
}

/* Another process may be doing the same, so this looks again under the lock. */
static bool upgrade(struct connection *connection) {
    const struct schema *schema = connection->schema;
    enum db_dialect dialect = connection->driver->dialect;
    struct found found;
    if (!connection_begin(connection) ||
        !connection_run(connection, &(struct query){.sql = LOCK[dialect]}) ||
        !find_version(connection, &found))
        return false;
    for (int64_t i = found.version; i < schema->version; i++)
        if (!connection_run_script(connection, schema->migrations[i].script[dialect])) return false;
    return (is_current(connection, found) || record_version(connection)) &&
           connection_commit(connection);
}

bool migrate(struct connection *connection) {
    struct found found;
    if (!find_version(connection, &found)) return false;
    if (is_current(connection, found)) return true;
    if (!connection->options.create && !(found.is_recorded && found.version)) {
        char error[DB_TEXT_SIZE];
        snprintf(error, sizeof error, "it holds no %s", connection->schema->noun);
        return connection_fail(connection, error);
    }
    if (found.version) connection->db->options.timeout = UPGRADE_TIMEOUT;
    if (!upgrade(connection)) return false;
    connection->db->options.timeout = connection->options.timeout;
    return true;
}

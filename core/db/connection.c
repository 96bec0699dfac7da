#include "core/db/connection.h"

#include "core/base/nanos.h"

#include <inttypes.h>
#include <stdio.h>

void connection_close(struct connection *connection) {
    if (connection->db) connection->driver->close(connection->db);
    connection->db = NULL;
    connection->in_transaction = false;
}

bool connection_fail(struct connection *connection, const char *error) {
    snprintf(connection->error, sizeof connection->error, "%s", error);
    struct db *db = connection->db;
    connection->failure = db ? db->failure : FAILURE_OTHER;
    if (!db) return false;
    db->broken |= db->failure == FAILURE_STALE;
    if (!db->broken && connection->in_transaction)
        db->broken = !connection->driver->run(db, &(struct query){.statement = SQL_ROLLBACK});
    db->failure = FAILURE_OTHER;
    if (db->broken) connection_close(connection);
    return connection->in_transaction = false;
}

bool connection_run(struct connection *connection, struct query *query) {
    if (query_times(query) == 0) return true;
    return connection->driver->run(connection->db, query) ||
           connection_fail(connection, connection->db->error);
}

bool connection_do(struct connection *connection, enum statement statement) {
    return connection_run(connection, &(struct query){.statement = statement});
}

bool connection_begin(struct connection *connection) {
    if (!connection->in_transaction)
        connection->in_transaction = connection_do(connection, SQL_BEGIN);
    return connection->in_transaction;
}

bool connection_commit(struct connection *connection) {
    bool committed = !connection->in_transaction || connection_do(connection, SQL_COMMIT);
    connection->in_transaction = false;
    return committed;
}

bool connection_changed(struct connection *connection) {
    if (!connection->db) return false;
    bool changed = connection->driver->changed(connection->db);
    if (!connection->db->broken) return changed;
    connection_close(connection);
    return true;
}

int connection_descriptor(const struct connection *connection) {
    return connection->db ? connection->driver->descriptor(connection->db) : -1;
}

static void keep_integer(void *integer, size_t index, const struct datum *columns) {
    (void)index;
    *(int64_t *)integer = columns[0].integer;
}

/* 0 if there is no row. */
static bool read_integer(struct connection *connection, enum statement statement,
                         int64_t *integer) {
    *integer = 0;
    return connection_run(connection,
                          &(struct query){statement, .on_row = keep_integer, .context = integer});
}

/* ---- The clock ---- */

void connection_set_clock(struct connection *connection, epoch_micros now) {
    connection->origin = now - nanos_now() / LSCHED_MICROSECOND;
}

bool connection_read_clock(struct connection *connection) {
    epoch_micros now;
    if (!read_integer(connection, SQL_NOW, &now)) return false;
    connection_set_clock(connection, now);
    return true;
}

epoch_micros connection_now(const struct connection *connection) {
    return connection->origin + nanos_now() / LSCHED_MICROSECOND;
}

/* ---- Connecting ---- */

/* Makes what is missing. Another process may be doing the same. */
static bool create_schema(struct connection *connection) {
    int64_t parts;
    if (!connection_begin(connection) || !connection_do(connection, SQL_LOCK_SCHEMA) ||
        !read_integer(connection, SQL_HAS_SCHEMA, &parts))
        return false;
    bool has_our_jobs = parts & HAS_JOBS && parts & (HAS_VERSION | HAS_INDEX);
    return (has_our_jobs || connection_do(connection, SQL_CREATE_JOBS)) &&
           (parts & HAS_VERSION || connection_do(connection, SQL_CREATE_VERSION)) &&
           connection_commit(connection);
}

static bool check_version(struct connection *connection) {
    int64_t version;
    if (!read_integer(connection, SQL_VERSION, &version)) return false;
    if (version == DB_SCHEMA_VERSION) return true;
    snprintf(connection->error, sizeof connection->error,
             "its schema is version %" PRId64 ", and this sched knows only version %d%s", version,
             DB_SCHEMA_VERSION, version > DB_SCHEMA_VERSION ? "; upgrade sched" : "");
    return false;
}

static bool check_schema(struct connection *connection) {
    int64_t parts;
    if (!read_integer(connection, SQL_HAS_SCHEMA, &parts)) return false;
    if (parts & HAS_VERSION && !check_version(connection)) return false;
    if (parts & HAS_VERSION && parts & HAS_JOBS) return true;
    if (!connection->options.create) return connection_fail(connection, "it holds no queue");
    return create_schema(connection) && check_version(connection);
}

bool connection_connect(struct connection *connection) {
    if (connection->db) return true;
    connection->db = connection->driver->open(&connection->options);
    connection->options.awaits_server = false;
    if (!connection->db) return connection_fail(connection, lsched_strerror(LSCHED_NO_MEMORY));
    if (connection->db->broken) return connection_fail(connection, connection->db->error);
    if (!check_schema(connection) || !connection_do(connection, SQL_SET_UP)) {
        connection_close(connection);
        return false;
    }
    connection->connections++;
    return true;
}

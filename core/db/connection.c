#include "core/db/connection.h"

#include "core/base/nanos.h"
#include "core/db/migrate.h"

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
        db->broken = !connection->driver->step(db, DB_ROLLBACK);
    db->failure = FAILURE_OTHER;
    if (db->broken) connection_close(connection);
    return connection->in_transaction = false;
}

static bool check(struct connection *connection, bool succeeded) {
    return succeeded || connection_fail(connection, connection->db->error);
}

bool connection_run(struct connection *connection, struct query *query) {
    if (!query->sql || query_times(query) == 0) return true;
    return check(connection, connection->driver->run(connection->db, query));
}

bool connection_run_script(struct connection *connection, const char *sql) {
    return !sql || check(connection, connection->driver->run_script(connection->db, sql));
}

bool connection_listen(struct connection *connection, const char *sql) {
    return check(connection, connection->driver->listen(connection->db, sql));
}

static void keep_integer(void *integer, size_t index, const struct datum *columns) {
    (void)index;
    *(int64_t *)integer = columns[0].integer;
}

bool connection_read_integer(struct connection *connection, struct query *query, int64_t *integer) {
    *integer = 0;
    query->on_row = keep_integer;
    query->context = integer;
    return connection_run(connection, query);
}

bool connection_begin(struct connection *connection) {
    if (!connection->in_transaction)
        connection->in_transaction =
            check(connection, connection->driver->step(connection->db, DB_BEGIN));
    return connection->in_transaction;
}

bool connection_commit(struct connection *connection) {
    bool committed = !connection->in_transaction ||
                     check(connection, connection->driver->step(connection->db, DB_COMMIT));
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

bool connection_connect(struct connection *connection) {
    if (connection->db) return true;
    const struct db_driver *driver = connection->driver;
    connection->db = driver->open(&connection->options);
    connection->options.awaits_server = false;
    if (!connection->db) return connection_fail(connection, lsched_strerror(LSCHED_NO_MEMORY));
    if (connection->db->broken) return connection_fail(connection, connection->db->error);
    if (!migrate(connection) || !check(connection, driver->set_up(connection->db)) ||
        !connection_run_script(connection, connection->schema->on_connect[driver->dialect])) {
        connection_close(connection);
        return false;
    }
    connection->connections++;
    return true;
}

/* Two processes that write the same rows in different orders deadlock, and the server undoes one.
 * That is part of waiting for a lock. */
bool connection_transact(struct connection *connection, bool (*work)(void *context),
                         void *context) {
    lsched_nanos limit = nanos_after(nanos_now(), connection->options.timeout);
    for (bool is_first = true;; is_first = false) {
        if (connection_connect(connection) && work(context) && connection_commit(connection))
            return true;
        if (!(connection->failure == FAILURE_STALE && is_first) &&
            !(connection->failure == FAILURE_DEADLOCK && nanos_now() < limit))
            return false;
    }
}

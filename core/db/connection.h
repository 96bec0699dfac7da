/* A connection that reconnects by itself, and only to a database with its schema, which it makes or
 * upgrades. One thread's. */
#ifndef CORE_DB_CONNECTION_H
#define CORE_DB_CONNECTION_H

#include "core/db/driver.h"

/* A set of tables with a version. Several schemas can share a database. */
struct schema {
    const char *noun;          /* as in "it holds no queue" */
    const char *main_table;    /* without it, the migrations start again from the first */
    const char *version_table; /* made and kept by the connection */
    const char *read_version;  /* "SELECT max(version) FROM " and that table */

    /* The first makes version 1, and so on. All that are due are made in one transaction, by one
     * process at a time. Never change one that has been released. */
    const struct migration {
        const char *script[DB_DIALECTS]; /* statements, each ending with a semicolon */
        /* Optional: a table or index that shows this version, if the version's table is gone. */
        const char *mark;
    } * migrations;
    int version; /* how many there are */

    const char *on_connect[DB_DIALECTS]; /* an optional script */
};

struct connection {
    /* Set by its owner. The rest starts zeroed. */
    const struct db_driver *driver;
    const struct schema *schema;
    struct db_options options;

    struct db *db;        /* NULL while there is no connection */
    uint64_t connections; /* how many there have been */
    bool in_transaction;
    enum db_failure failure;
    char error[DB_TEXT_SIZE];
};

/* A call that fails returns false and sets `error`. Any transaction is then over. */

/* Does nothing if it is connected. */
bool connection_connect(struct connection *connection);

/* Running and listening need a connection. */
bool connection_run(struct connection *connection, struct query *query);
bool connection_run_script(struct connection *connection, const char *sql);
bool connection_listen(struct connection *connection, const char *sql);

/* Fails with an error of the caller's own, connected or not. Always false. */
bool connection_fail(struct connection *connection, const char *error);

/* Runs the query, and keeps the first column of its last row; or 0 if there is none. */
bool connection_read_integer(struct connection *connection, struct query *query, int64_t *integer);

/* Does nothing within a transaction. */
bool connection_begin(struct connection *connection);

/* Does nothing outside a transaction. */
bool connection_commit(struct connection *connection);

/* Connects, calls `work`, and commits if that has begun a transaction. It starts again after a
 * failure that a second try may mend, so `work` must be safe to repeat. */
bool connection_transact(struct connection *connection, bool (*work)(void *context), void *context);

/* As the driver's `changed`. If the connection has been lost, it closes it and returns true. */
bool connection_changed(struct connection *connection);

/* As the driver's `descriptor`. -1 while there is no connection. */
int connection_descriptor(const struct connection *connection);

void connection_close(struct connection *connection);

#endif

/* A connection that reconnects by itself, and only to a database with our schema. One thread's. */
#ifndef CORE_DB_CONNECTION_H
#define CORE_DB_CONNECTION_H

#include "core/calendar/civil.h"
#include "core/db/driver.h"

struct connection {
    const struct db_driver *driver;
    struct db_options options;
    struct db *db;        /* NULL while there is no connection */
    uint64_t connections; /* how many there have been */
    bool in_transaction;
    epoch_micros origin; /* the database's time at our monotonic zero, as last seen */
    enum db_failure failure;
    char error[DB_TEXT_SIZE];
};

/* Each of these is false after a failure, which `error` describes. Any transaction is then over. */
bool connection_connect(struct connection *connection);
bool connection_run(struct connection *connection, struct query *query);
bool connection_do(struct connection *connection, enum statement statement);
bool connection_fail(struct connection *connection, const char *error);

/* connection_begin does nothing within a transaction, and connection_commit nothing outside one. */
bool connection_begin(struct connection *connection);
bool connection_commit(struct connection *connection);

/* The database's clock, as it runs on from the last reading. */
bool connection_read_clock(struct connection *connection);
void connection_set_clock(struct connection *connection, epoch_micros now);
epoch_micros connection_now(const struct connection *connection);

/* As the driver's. The first also finds out if the connection has been lost. */
bool connection_changed(struct connection *connection);
int connection_descriptor(const struct connection *connection);

void connection_close(struct connection *connection);

#endif

/* A connection that comes back by itself, and only to a database with our schema. One thread's. */
#ifndef CORE_DB_CONNECTION_H
#define CORE_DB_CONNECTION_H

#include "core/calendar/civil.h"
#include "core/db/driver.h"

struct session {
    const struct store_driver *driver;
    struct store_options options;
    struct store *store;  /* NULL while there is no connection */
    uint64_t connections; /* how many there have been */
    bool in_transaction;
    epoch_micros origin; /* the database's time at our monotonic zero, as last seen */
    enum store_failure failure;
    char error[STORE_TEXT_SIZE];
};

/* Each of these is false after a failure, which `error` describes. Any transaction is then over. */
bool session_connect(struct session *session);
bool session_run(struct session *session, struct query *query);
bool session_do(struct session *session, enum statement statement);
bool session_fail(struct session *session, const char *error);

/* session_begin does nothing within a transaction, and session_commit nothing outside one. */
bool session_begin(struct session *session);
bool session_commit(struct session *session);

/* The database's clock, as it runs on from the last reading. */
bool session_read_clock(struct session *session);
void session_set_clock(struct session *session, epoch_micros now);
epoch_micros session_now(const struct session *session);

/* As the driver's. It also finds out if the connection has been lost. */
bool session_changed(struct session *session);

void session_close(struct session *session);

#endif

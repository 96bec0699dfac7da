#include "core/queue/store.h"

#include "core/base/nanos.h"

static const char *sql_of(const struct store *store, enum sql statement) {
    return (store->connection->driver->dialect == DB_SQLITE ? SQLITE_SQL : POSTGRES_SQL)[statement];
}

bool store_run(struct store *store, enum sql statement, struct query *query) {
    query->sql = sql_of(store, statement);
    query->takes_arrays = statement == SQL_FINISH;
    query->gives_rowid = statement == SQL_PUT;
    return connection_run(store->connection, query);
}

bool store_do(struct store *store, enum sql statement) {
    return store_run(store, statement, &(struct query){0});
}

bool store_listen(struct store *store) {
    return connection_listen(store->connection, sql_of(store, SQL_LISTEN));
}

void store_set_clock(struct store *store, epoch_micros now) {
    store->origin = now - nanos_now() / LSCHED_MICROSECOND;
}

bool store_read_clock(struct store *store) {
    epoch_micros now;
    struct query query = {.sql = sql_of(store, SQL_NOW)};
    if (!connection_read_integer(store->connection, &query, &now)) return false;
    store_set_clock(store, now);
    return true;
}

epoch_micros store_now(const struct store *store) {
    return store->origin + nanos_now() / LSCHED_MICROSECOND;
}

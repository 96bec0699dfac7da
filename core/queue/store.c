#include "core/queue/store.h"

#include "core/base/nanos.h"

/* Those that every job may need. */
static const bool TAKES_ARRAYS[SQL_STATEMENTS] = {
    [SQL_MARK_CLAIMED] = true, [SQL_FINISH] = true,     [SQL_LOCK_KEY] = true,
    [SQL_LOCK_SERIAL] = true,  [SQL_UNLOCK_KEY] = true, [SQL_UNLOCK_SERIAL] = true,
    [SQL_WAKE_KEY] = true,     [SQL_WAKE_LINE] = true};

static const char *sql_of(const struct store *store, enum sql statement) {
    return (store->connection->driver->dialect == DB_SQLITE ? SQLITE_SQL : POSTGRES_SQL)[statement];
}

bool store_run(struct store *store, enum sql statement, struct query *query) {
    query->sql = sql_of(store, statement);
    query->takes_arrays = TAKES_ARRAYS[statement];
    query->gives_rowid = statement == SQL_PUT;
    return connection_run(store->connection, query);
}

bool store_read_integer(struct store *store, enum sql statement, struct query *query,
                        int64_t *integer) {
    query->sql = sql_of(store, statement);
    return connection_read_integer(store->connection, query, integer);
}

bool store_do(struct store *store, enum sql statement) {
    return store_run(store, statement, &(struct query){0});
}

bool store_listen(struct store *store) {
    return connection_listen(store->connection, sql_of(store, SQL_LISTEN));
}

bool store_fail_for_memory(struct store *store) {
    return connection_fail(store->connection, lsched_strerror(LSCHED_NO_MEMORY));
}

/* ---- The clock ---- */

struct datum store_clock(const struct store *store) {
    return store->time.is_virtual ? datum_integer(store->time.moment.time) : datum_text(NULL);
}

void store_set_clock(struct store *store, epoch_micros now) {
    store->origin = now - nanos_now() / LSCHED_MICROSECOND;
}

bool store_read_clock(struct store *store) {
    epoch_micros now;
    if (store->time.is_virtual) return true;
    if (!store_read_integer(store, SQL_NOW, &(struct query){0}, &now)) return false;
    store_set_clock(store, now);
    return true;
}

static struct moment read_moment(const struct store *store) {
    if (store->time.is_virtual) return store->time.moment;
    lsched_nanos now = nanos_now();
    return (struct moment){store->origin, store->origin + now / LSCHED_MICROSECOND, now};
}

epoch_micros store_now(const struct store *store) {
    return read_moment(store).time;
}

lsched_nanos store_instant(const struct store *store) {
    return read_moment(store).now;
}

lsched_nanos store_deadline(const struct store *store, epoch_micros time) {
    struct moment moment = read_moment(store);
    if (time <= moment.time) return 0;
    return time > CIVIL_LAST * CIVIL_MICROS ? LSCHED_NEVER : wall_clock_deadline(moment, time);
}

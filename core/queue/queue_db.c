#include "core/queue/queue_db.h"

#include "core/base/nanos.h"

/* These may run for every job, so each takes many jobs at once. */
static const bool TAKES_ARRAYS[SQL_STATEMENTS] = {
    [SQL_MARK_CLAIMED] = true, [SQL_FINISH] = true,     [SQL_LOCK_KEY] = true,
    [SQL_LOCK_SERIAL] = true,  [SQL_UNLOCK_KEY] = true, [SQL_UNLOCK_SERIAL] = true,
    [SQL_WAKE_KEY] = true,     [SQL_WAKE_LINE] = true,  [SQL_NEEDS_LOCK] = true};

static const char *sql_of(const struct queue_db *db, enum sql statement) {
    return (db->connection->driver->dialect == DB_SQLITE ? SQLITE_SQL : POSTGRES_SQL)[statement];
}

static struct query *set_statement(const struct queue_db *db, enum sql statement,
                                   struct query *query) {
    query->sql = sql_of(db, statement);
    query->takes_arrays = TAKES_ARRAYS[statement];
    query->gives_rowid = statement == SQL_PUT;
    return query;
}

bool queue_db_run(struct queue_db *db, enum sql statement, struct query *query) {
    return connection_run(db->connection, set_statement(db, statement, query));
}

bool queue_db_read_integer(struct queue_db *db, enum sql statement, struct query *query,
                           int64_t *integer) {
    return connection_read_integer(db->connection, set_statement(db, statement, query), integer);
}

bool queue_db_do(struct queue_db *db, enum sql statement) {
    return queue_db_run(db, statement, &(struct query){0});
}

bool queue_db_listen(struct queue_db *db) {
    return connection_listen(db->connection, sql_of(db, SQL_LISTEN));
}

bool queue_db_begin_shared(struct queue_db *db) {
    return db->connection->in_transaction ||
           (connection_begin(db->connection) && queue_db_do(db, SQL_SHARE_JOBS));
}

bool queue_db_fail_for_memory(struct queue_db *db) {
    return connection_fail(db->connection, lsched_strerror(LSCHED_NO_MEMORY));
}

/* ---- The clock ---- */

struct datum queue_db_clock(const struct queue_db *db) {
    return db->time.is_virtual ? datum_integer(db->time.moment.time) : datum_text(NULL);
}

void queue_db_set_clock(struct queue_db *db, epoch_micros now) {
    db->origin = now - nanos_now() / LSCHED_MICROSECOND;
}

bool queue_db_read_clock(struct queue_db *db) {
    epoch_micros now;
    if (db->time.is_virtual) return true;
    if (!queue_db_read_integer(db, SQL_NOW, &(struct query){0}, &now)) return false;
    queue_db_set_clock(db, now);
    return true;
}

static struct moment read_moment(const struct queue_db *db) {
    if (db->time.is_virtual) return db->time.moment;
    lsched_nanos now = nanos_now();
    return (struct moment){db->origin, db->origin + now / LSCHED_MICROSECOND, now};
}

epoch_micros queue_db_now(const struct queue_db *db) {
    return read_moment(db).time;
}

lsched_nanos queue_db_instant(const struct queue_db *db) {
    return read_moment(db).now;
}

lsched_nanos queue_db_deadline(const struct queue_db *db, epoch_micros time) {
    struct moment moment = read_moment(db);
    if (time <= moment.time) return 0;
    return time > CIVIL_LAST * CIVIL_MICROS ? LSCHED_NEVER : wall_clock_deadline(moment, time);
}

/* A queue's tables, and the statements that use them. One thread's, like its connection. */
#ifndef CORE_QUEUE_STORE_H
#define CORE_QUEUE_STORE_H

#include "core/calendar/civil.h"
#include "core/db/connection.h"

/* As stored. A job is lapsed in place of pending once a lease on it has run out. */
enum job_state { JOB_PENDING, JOB_RUNNING, JOB_LAPSED, JOB_DEAD };

/* The error of a job that is dead because its lease kept running out. */
#define DB_HOST_KEPT_DYING "its host kept dying or losing its lease while running it"

/* With arguments -> columns. Times are microseconds on the database's clock. A `claim` is an id and
 * a fence, and a statement that takes one changes nothing unless the claim still holds. */
enum sql {
    SQL_NOW, /* -> now */
    SQL_LISTEN,
    SQL_NOTIFY, /* a change that is not an insertion */

    SQL_PUT,     /* handler, data, key, schedule, due, 1 if that counts from now -> id */
    SQL_DECLARE, /* the same; no row if the key is taken by a different job */
    SQL_CANCEL_ID,
    SQL_CANCEL_KEY,
    SQL_REVIVE_ID,
    SQL_REVIVE_KEY,
    SQL_REVIVE_ALL,

    SQL_PEEK, /* handler -> now, first pending due, first lapsed due */
    /* lease, handler, limit -> claim, attempts, lapses, slot, data, key, schedule, 1 if the attempt
     * before this one lapsed, and the end of the lease */
    SQL_CLAIM,
    SQL_CLAIM_LAPSED, /* the same, and the most attempts that a job may have had */
    SQL_UNCLAIM,      /* claim, state, attempts, lapses, and the lease's end if it is in doubt */
    SQL_RENEW,        /* claim, lease -> the job's fence, whoever holds it */
    SQL_FINISH,       /* claim */
    SQL_DROP_IF_DUE,  /* id, due */
    SQL_ACK,          /* claim, state, attempts, lapses, slot, due or null, error or null */
    SQL_COPY_DEAD,    /* claim, attempts, error */
    SQL_REAP,

    SQL_HANDLERS, /* -> each handler that has pending jobs */
    SQL_COUNT,    /* -> pending, running, dead */
    SQL_LIST,     /* state, limit -> id, attempts, due, handler, data, key, schedule, error */
    SQL_STATEMENTS,
};

extern const struct schema STORE_SCHEMA;
extern const char *const SQLITE_SQL[SQL_STATEMENTS], *const POSTGRES_SQL[SQL_STATEMENTS];

struct store {
    struct connection *connection;
    epoch_micros origin; /* the database's time at our monotonic zero, as last seen */
};

/* As connection_run. These set the query's SQL. */
bool store_run(struct store *store, enum sql statement, struct query *query);
bool store_do(struct store *store, enum sql statement);
bool store_listen(struct store *store);

/* The database's clock, as it runs on from the last reading. */
bool store_read_clock(struct store *store);
void store_set_clock(struct store *store, epoch_micros now);
epoch_micros store_now(const struct store *store);

#endif

/* A database, as the queue sees it: a connection that runs a fixed set of statements.
 * One thread at a time uses a connection. */
#ifndef CORE_DB_DRIVER_H
#define CORE_DB_DRIVER_H

#include "core/lsched.h"

#include <stdatomic.h>

#define DB_SYMBOL "lsched_db_driver"

enum { DB_SCHEMA_VERSION = 1, DB_TEXT_SIZE = 512, DB_MAX_VALUES = 10 };

/* As stored. A job is lapsed in place of pending once a lease on it has run out. */
enum job_state { JOB_PENDING, JOB_RUNNING, JOB_LAPSED, JOB_DEAD };

/* The error of a job that is dead because its lease kept running out. */
#define DB_HOST_KEPT_DYING "its host kept dying or losing its lease while running it"

/* The parts of the schema that a database has. The index shows that the table of jobs is ours. */
enum { HAS_VERSION = 1, HAS_JOBS = 2, HAS_INDEX = 4 };

/* With arguments -> columns. Times are microseconds on the database's clock. A `claim` is an id and
 * a fence, and a statement that takes one changes nothing unless the claim still holds. */
enum statement {
    SQL_BEGIN,
    SQL_COMMIT,
    SQL_ROLLBACK,
    SQL_NOW, /* -> now */

    SQL_CONNECTION,  /* -> the server's process id, 1 if read-only; for the driver's own use */
    SQL_REPLAN,      /* likewise */
    SQL_HAS_SCHEMA,  /* -> its parts */
    SQL_LOCK_SCHEMA, /* until the transaction ends */
    SQL_CREATE_JOBS,
    SQL_CREATE_VERSION,
    SQL_VERSION, /* -> version */
    SQL_SET_UP,  /* once the schema is known to be ours */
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

/* Zeroed, it is null. */
struct datum {
    enum { DATUM_NULL, DATUM_INTEGER, DATUM_TEXT } type;
    int64_t integer;
    const char *text;
};

static inline struct datum datum_integer(int64_t integer) {
    return (struct datum){DATUM_INTEGER, .integer = integer};
}

static inline struct datum datum_text(const char *text) {
    return (struct datum){text ? DATUM_TEXT : DATUM_NULL, .text = text};
}

struct query {
    enum statement statement;
    struct datum arguments[DB_MAX_VALUES];

    /* Optional: makes the statement run `times` times, in as few round trips as the database can.
     * It is called once for each index, in order, to set the arguments. Needs a transaction. */
    void (*bind)(void *context, size_t index, struct datum *arguments);
    size_t times;

    /* Optional. The columns last until it returns. */
    void (*on_row)(void *context, size_t index, const struct datum *columns);
    void *context;

    int64_t changed; /* set to the number of rows written */
};

static inline size_t query_times(const struct query *query) {
    return query->bind ? query->times : 1;
}

static inline void query_bind(struct query *query, size_t index) {
    if (query->bind) query->bind(query->context, index, query->arguments);
}

struct db_options {
    const char *where;
    bool create;              /* a file that is missing */
    bool awaits_server;       /* one that is not up yet */
    lsched_nanos timeout;     /* for a lock, or for a connection */
    lsched_nanos max_silence; /* beyond that, with a server that says nothing */
    /* Another thread may bring this forward. Whatever is being waited for then fails. */
    const _Atomic lsched_nanos *deadline;
};

enum db_failure {
    FAILURE_OTHER,
    FAILURE_DEADLOCK, /* the same may succeed next time */
    FAILURE_STALE,    /* a table is gone, or the server is read-only; a new connection may do */
    FAILURE_REJECTED, /* for what a row holds; other rows may do */
};

/* A driver's own structure begins with this. */
struct db {
    struct db_options options;
    bool broken;              /* it can only be closed */
    bool polled;              /* it is not told when others add jobs */
    enum db_failure failure;  /* the connection resets it */
    char error[DB_TEXT_SIZE]; /* of the last failure; never holds a password */
};

struct db_driver {
    const char *version; /* must be the LSCHED_VERSION of whoever loads it */

    /* Writes a name that is safe to show; or, if false, what is wrong with `where`. */
    bool (*describe)(const char *where, char text[DB_TEXT_SIZE]);

    /* NULL if out of memory. After any other failure the connection is broken. */
    struct db *(*open)(const struct db_options *options);
    void (*close)(struct db *db);

    /* A write is on disk when this returns, or when its transaction's SQL_COMMIT does. */
    bool (*run)(struct db *db, struct query *query);

    /* Whether others may have added jobs since the last call. Does not wait. Ask when `descriptor`
     * is readable, which may be -1; and from time to time, if the database is polled. */
    bool (*changed)(struct db *db);
    int (*descriptor)(struct db *db);
};

#endif

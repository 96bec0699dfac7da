/* A database: a connection that runs SQL. One thread at a time uses a connection, through
 * connection.h. */
#ifndef CORE_DB_DRIVER_H
#define CORE_DB_DRIVER_H

#include "core/lsched.h"

#include <stdatomic.h>

#define DB_SYMBOL "lsched_db_driver"

/* An SQLite database whose name begins so is in memory, for the connections that have that name. */
#define DB_IN_MEMORY ":memory:"

enum { DB_TEXT_SIZE = 512, DB_MAX_VALUES = 24 };

enum db_dialect { DB_SQLITE, DB_POSTGRES, DB_DIALECTS };

/* An argument or a column. Zeroed, it is null. */
struct datum {
    enum { DATUM_NULL, DATUM_INTEGER, DATUM_TEXT, DATUM_BYTES } type;
    int64_t integer;
    const char *text; /* or the bytes; a column's are followed by a NUL */
    size_t size;      /* of the bytes */
};

static inline struct datum datum_integer(int64_t integer) {
    return (struct datum){DATUM_INTEGER, .integer = integer};
}

/* UTF-8, or NULL for null. */
static inline struct datum datum_text(const char *text) {
    return (struct datum){text ? DATUM_TEXT : DATUM_NULL, .text = text};
}

/* For a blob or bytea. NULL for null. */
static inline struct datum datum_bytes(const void *bytes, size_t size) {
    return (struct datum){bytes ? DATUM_BYTES : DATUM_NULL, .text = bytes, .size = size};
}

struct query {
    /* One statement, with $1, $2 and so on. It is prepared once and then known by its address, so
     * it must be a constant. NULL does nothing. */
    const char *sql;
    struct datum arguments[DB_MAX_VALUES];

    /* Optional: makes the statement run `times` times, in as few round trips as the database can.
     * It is called once for each index, in order, to set the arguments. Writes need a
     * transaction. */
    void (*bind)(void *context, size_t index, struct datum *arguments);
    size_t times;

    /* Optional. The columns last until it returns. */
    void (*on_row)(void *context, size_t index, const struct datum *columns);
    void *context;

    /* The statement runs once for many of the rows that `bind` sets, which are integers or text.
     * PostgreSQL's takes an array of each argument, and SQLite's reads sched_rows (a, b, c). */
    bool takes_arrays;
    /* SQLite: `on_row` gets the id of the row inserted. RETURNING costs more than the insertion. */
    bool gives_rowid;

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
    bool create;              /* make a file or a schema that is missing */
    bool awaits_server;       /* wait for a server that is not up yet */
    lsched_nanos timeout;     /* for a lock, or for a connection */
    lsched_nanos max_silence; /* how much longer to wait for a silent server */
    /* Another thread may bring this forward. Whatever is being waited for then fails. */
    const _Atomic lsched_nanos *deadline;
};

enum db_failure {
    FAILURE_OTHER,
    FAILURE_DEADLOCK, /* the same may succeed next time */
    FAILURE_STALE,    /* a table is gone, or the server is read-only; a new connection may do */
    FAILURE_REJECTED, /* for what a row holds; other rows may do */
    FAILURE_VERSION,  /* its schema has a version that we do not know */
    FAILURE_FULL,     /* SQLite is out of space, or of ids */
};

/* A driver's own structure begins with this. */
struct db {
    struct db_options options;
    bool broken;              /* it can only be closed */
    bool polled;              /* no notification can reach it */
    enum db_failure failure;  /* the connection resets it */
    char error[DB_TEXT_SIZE]; /* of the last failure; never holds a password */
};

enum db_step { DB_BEGIN, DB_COMMIT, DB_ROLLBACK };

struct db_driver {
    const char *version; /* must be the LSCHED_VERSION of whoever loads it */
    enum db_dialect dialect;

    /* Writes a name that is safe to show; or, if false, what is wrong with `where`. */
    bool (*describe)(const char *where, char text[DB_TEXT_SIZE]);

    /* An address that leads to the same database and has no secret in it, for the caller to free.
     * NULL if out of memory. */
    char *(*without_secrets)(const char *where);

    /* Changes nothing in the database. NULL if out of memory. After any other failure the
     * connection is broken. */
    struct db *(*open)(const struct db_options *options);

    /* Is called once the schema is known to be ours, and may change the database. */
    bool (*set_up)(struct db *db);

    void (*close)(struct db *db);

    /* A write is on disk when it returns, or when its transaction's commit does. */
    bool (*run)(struct db *db, struct query *query);
    bool (*run_script)(struct db *db, const char *sql);
    bool (*step)(struct db *db, enum db_step step);

    /* Runs a LISTEN statement, where notifications can arrive. Fails on a read-only server. */
    bool (*listen)(struct db *db, const char *sql);

    /* Whether a notification has come since the last call or, on SQLite, another connection has
     * committed. Does not wait. */
    bool (*changed)(struct db *db);

    /* Readable when it is time to call `changed`. -1 on SQLite. */
    int (*descriptor)(struct db *db);
};

#endif

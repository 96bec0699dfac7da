/* A queue's database, as one thread sees it: the statements that it can run, and the clock. */
#ifndef CORE_QUEUE_QUEUE_DB_H
#define CORE_QUEUE_QUEUE_DB_H

#include "core/calendar/wall_clock.h"
#include "core/db/connection.h"

#include <string.h>

/* As stored. Users see all but running, dead and done as pending. */
enum job_state {
    JOB_PENDING,
    JOB_RUNNING,
    JOB_LAPSED, /* in place of pending, once a lease on it has run out */
    JOB_DEAD,
    JOB_DONE,
    JOB_WAITS_FOR_SERIAL, /* due, and parked; see locks.c */
    JOB_WAITS_FOR_KEY,    /* due, and parked */
    JOB_WAITS_FOR_BATCH,
    JOB_STATES,
};

/* The error of a job that is dead because its lease kept running out. */
#define HOST_KEPT_DYING "its host kept dying or losing its lease while running it"

/* The comments give each statement's arguments -> its columns. Times are in microseconds. `clock`
 * is queue_db_clock. A `claim` is an id and a fence, and a statement that takes one changes nothing
 * unless the claim still holds. A `filter` is a handler's name, or null for all. */
enum sql {
    SQL_NOW,      /* -> now */
    SQL_SNAPSHOT, /* -> a number that changes with each commit */
    SQL_LISTEN,
    SQL_NOTIFY, /* a change that is not an insertion */

    /* PostgreSQL's locks, which last until the transaction ends. So that nobody deadlocks, a
     * transaction takes the lock on all jobs before any other lock and before any row. */
    SQL_SHARE_JOBS, /* polls share it, and so do writes that add to lines */
    SQL_LOCK_JOBS,  /* writes that could deadlock with a poll have it to themselves */
    SQL_NEEDS_LOCK, /* key, id, 1 if that is the only write -> 1, if the writes could */
    SQL_TAKE_TURN,  /* one host at a time changes sched_locks, rates and batches */

    /* clock, handler, data, key, schedule, due, 1 if that counts from now, priority, serial, batch,
     * state -> id */
    SQL_PUT,
    SQL_KEEP,        /* as SQL_PUT, for a job with a key */
    SQL_REPLACE,     /* no row if it would displace a recurring job with a one-shot */
    SQL_DECLARE,     /* no row if the key is taken by a different job */
    SQL_DROP_IF_DUE, /* id, due */
    SQL_CLOSE_BATCH, /* id */
    SQL_CANCEL_ID,
    SQL_CANCEL_KEY,
    SQL_CANCEL_FORMER_KEY,
    SQL_REVIVE_ID,  /* clock, id */
    SQL_REVIVE_KEY, /* clock, key */
    SQL_REVIVE_ALL, /* clock, filter */
    SQL_TRIGGER,    /* clock, a recurring job's key or else its handler */
    SQL_PURGE,      /* state, filter, limit */
    SQL_PURGE_PARKED,

    SQL_PEEK,         /* clock, handler -> now, first pending due, first lapsed due */
    SQL_CLAIM,        /* clock, lease, handler, limit -> see dequeue.c */
    SQL_CLAIM_LAPSED, /* as SQL_CLAIM, then the most attempts that a job may have had */
    SQL_MARK_CLAIMED, /* id, the end of the lease: must follow each claim */
    SQL_DETAILS,      /* id -> what few claims need */
    SQL_RENEW,        /* clock, claim, lease -> the job's fence and attempts, whoever holds it */
    SQL_READ_RATE,    /* clock, handler -> now, its last start */
    SQL_WRITE_RATE,   /* handler, its last start */

    /* In the order that they run. These take a claim, and then what ack.c gives them. */
    SQL_REPORT_DEATH,
    SQL_COPY,
    SQL_LEAVE_BATCH,
    SQL_FINISH,
    SQL_END,
    SQL_RECUR,
    SQL_POSTPONE,
    SQL_UNCLAIM,

    /* locks.c gives these their arguments. Those for keys come first. */
    SQL_LOCK_KEY,
    SQL_PARK_FOR_KEY,
    SQL_RENEW_KEY,
    SQL_UNLOCK_KEY,
    SQL_WAKE_KEY,
    SQL_LOCK_SERIAL,
    SQL_PARK_FOR_SERIAL,
    SQL_PARK_LINE,
    SQL_CONTEND,
    SQL_RENEW_SERIAL,
    SQL_UNLOCK_SERIAL,
    SQL_UNLOCK_CONTENDED,
    SQL_WAKE_LINE,
    SQL_WAKE_LINES,

    SQL_REAP,          /* clock */
    SQL_EXPIRE,        /* clock, limit */
    SQL_HAS_OLD_LOCKS, /* clock -> now, if a lock's lease has run out */
    SQL_REAP_SERIALS,  /* now: wakes the lines of the locks that have run out */
    SQL_REAP_LOCKS,    /* now */
    SQL_WAKE_FREE_KEYS,
    SQL_HANDLERS, /* limit -> each handler that has pending jobs, then each with lapsed ones */

    SQL_COUNT,   /* filter -> pending, running, dead */
    SQL_BACKLOG, /* clock -> handler, state, jobs, those due, how long the oldest has been due */
    /* These give jobs; see read.c. */
    SQL_LIST, /* clock, state, filter, limit */
    SQL_LIST_PARKED,
    SQL_LIST_RECURRING, /* limit */
    SQL_GET_ID,         /* clock, id */
    SQL_GET_KEY,        /* clock, key */
    SQL_STATEMENTS,
};

extern const struct schema QUEUE_SCHEMA;
extern const char *const SQLITE_SQL[SQL_STATEMENTS], *const POSTGRES_SQL[SQL_STATEMENTS];

/* With `is_virtual`, this time stands in for the database's. */
struct queue_time {
    bool is_virtual;
    struct moment moment;
};

struct queue_db {
    struct connection *connection;
    epoch_micros origin; /* the database's time at our monotonic zero, as last seen */
    struct queue_time time;
};

/* Sets an array of data from its start. */
#define SET_ARGUMENTS(arguments, ...)                                                              \
    memcpy(arguments, (struct datum[]){__VA_ARGS__}, sizeof(struct datum[]){__VA_ARGS__})

/* As their connection_ namesakes, with the statement's SQL for this database. */
bool queue_db_run(struct queue_db *db, enum sql statement, struct query *query);
bool queue_db_read_integer(struct queue_db *db, enum sql statement, struct query *query,
                           int64_t *integer);

/* Runs a statement that has no arguments. */
bool queue_db_do(struct queue_db *db, enum sql statement);

/* Asks for a notification whenever jobs are added or changed. */
bool queue_db_listen(struct queue_db *db);

/* Begins a transaction that shares the lock on all jobs, unless one has begun. */
bool queue_db_begin_shared(struct queue_db *db);

/* As connection_fail. */
bool queue_db_fail_for_memory(struct queue_db *db);

/* The virtual time, or null. */
struct datum queue_db_clock(const struct queue_db *db);

/* Asks the database for its time. */
bool queue_db_read_clock(struct queue_db *db);

/* Takes the database's time from a statement that has given it. */
void queue_db_set_clock(struct queue_db *db, epoch_micros now);

/* The database's time, as it has run on from the last reading. */
epoch_micros queue_db_now(const struct queue_db *db);

/* Reads the monotonic clock, or the virtual one. */
lsched_nanos queue_db_instant(const struct queue_db *db);

/* What queue_db_instant will give when the database's clock reads `time`. */
lsched_nanos queue_db_deadline(const struct queue_db *db, epoch_micros time);

#endif

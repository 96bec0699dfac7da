/* Something asked of a queue. Its maker fills it in and submits it, and may read it again once it
 * is done. The writes of one request are stored together or not at all. */
#ifndef CORE_QUEUE_REQUEST_H
#define CORE_QUEUE_REQUEST_H

#include "core/base/service_thread.h"
#include "core/queue/queue_db.h"
#include "core/queue/recurrence.h"

enum request_kind {
    REQUEST_WRITE, /* with no writes, it only connects and waits for what came before */
    REQUEST_COUNT,
    REQUEST_LIST,
    REQUEST_GET,
    REQUEST_SUMMARY, /* counts, backlogs, and a list of the recurring jobs */
};

enum write_kind {
    WRITE_PUT,         /* a one-shot */
    WRITE_DECLARE,     /* a recurring job, which needs a key */
    WRITE_OPEN_BATCH,  /* adds the job that completes a batch of the one-shots that follow */
    WRITE_CLOSE_BATCH, /* ends that batch */
    WRITE_CANCEL,      /* by `key`, or else by `id` */
    WRITE_REVIVE,      /* a dead job, by `key`, or else by `id` */
    WRITE_REVIVE_ALL,  /* the dead jobs of `handler`; of all, if that is NULL */
    WRITE_PURGE,       /* the one-shots in `state` of `handler`; of all, if that is NULL */
    WRITE_TRIGGER,     /* runs the recurring job with `key` now, or else those of that handler */
};

struct write {
    enum write_kind kind;
    enum { DUE_AT, DUE_AFTER, DUE_BY_SCHEDULE } timing;
    epoch_micros due;
    int64_t id;
    enum job_state state;
    int32_t priority;
    bool keeps; /* a job that has the key is kept, and not replaced */
    const char *handler, *data, *key, *schedule, *serial;

    int64_t result; /* the job's id; or how many jobs were changed */

    /* The queue's own. */
    int64_t batch;
    char *strings;
};

struct listed {
    struct listed *next;
    int64_t id, attempts, priority;
    enum job_state state; /* pending, running, dead or done */
    epoch_micros due;
    epoch_micros ended; /* CIVIL_NEVER if it has not ended */
    const char *handler, *data, *key, *schedule, *serial, *error, *result;
    char strings[];
};

struct counts {
    int64_t pending, running, dead;
};

/* One handler's pending jobs. */
struct backlog {
    struct backlog *next;
    int64_t due, future;
    epoch_micros longest_wait; /* of a job that is due */
    char handler[];
};

struct request {
    struct message message;
    enum request_kind kind;
    struct write *writes;
    size_t count, capacity;

    /* A read is for the `handler`, `state`, `key` or `id` of its one write, whose kind is unused.
     */
    int64_t limit;

    _Atomic bool done;
    char error[DB_TEXT_SIZE]; /* empty unless it failed */
    bool was_rejected;        /* for what it asked, by a database that is well */
    struct counts counts;
    struct listed *listed;
    struct backlog *backlogs;

    pthread_mutex_t lock;
    pthread_cond_t ended;
    void (*on_done)(void *context);
    void *context;
    _Atomic int references;
};

/* NULL if out of memory. */
struct request *request_new(enum request_kind kind);

/* Copies the write and its strings. False if out of memory. */
bool request_add(struct request *request, struct write write);
void request_truncate(struct request *request, size_t count);

/* Blocks until it is done, or until `deadline`. */
bool request_await(struct request *request, lsched_nanos deadline);

/* Has `on_done` called, on the queue's thread or at once. It must not release the request. */
void request_notify(struct request *request, void (*on_done)(void *context), void *context);

/* Drops its maker's reference, done or not. `on_done` is not called afterwards. Accepts NULL. */
void request_release(struct request *request);

/* ---- For the queue ---- */

static inline struct request *request_next(const struct request *request) {
    return (struct request *)request->message.next;
}

/* write.c: begins the transaction for a list of requests, if their writes need one. */
bool request_begin_writes(const struct request *requests, struct queue_db *db);

/* write.c: makes the request's writes, and does not commit. */
bool request_write(struct request *request, struct queue_db *db, struct calendar calendar);

/* read.c */
bool request_read(struct request *request, struct queue_db *db);

/* Finds the handler's backlog, or adds it. NULL if there are too many, or out of memory. */
struct backlog *request_backlog(struct request *request, const char *handler);

/* Frees what has been read. */
void request_forget(struct request *request);

/* Gives up the queue's reference. `error` is NULL for a success. */
void request_finish(struct request *request, const char *error);

/* The stored states that users know as `state`, ending with JOB_STATES. */
const enum job_state *job_states_within(enum job_state state);

#endif

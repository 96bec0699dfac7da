/* Something asked of a queue. Its maker fills it in and submits it, and may read it again once it
 * is done. The writes of one request are stored together or not at all. */
#ifndef CORE_QUEUE_REQUEST_H
#define CORE_QUEUE_REQUEST_H

#include "core/base/service_thread.h"
#include "core/queue/recurrence.h"
#include "core/queue/store.h"

enum request_kind {
    REQUEST_WRITE, /* with no writes, it only connects and waits for what came before */
    REQUEST_COUNT,
    REQUEST_LIST,
};

struct write {
    enum sql statement; /* from SQL_PUT to SQL_REVIVE_ALL */
    enum { DUE_AT, DUE_AFTER, DUE_BY_SCHEDULE } timing;
    epoch_micros due;
    int64_t id; /* of the job to cancel or revive */
    const char *handler, *data, *key, *schedule;
    int64_t result; /* the job's id; or how many were cancelled or revived */
    char *strings;
};

struct listed {
    struct listed *next;
    int64_t id, attempts;
    epoch_micros due;
    const char *handler, *data, *key, *schedule, *error;
    char strings[];
};

struct counts {
    int64_t pending, running, dead;
};

struct request {
    struct message message;
    enum request_kind kind;
    struct write *writes;
    size_t count, capacity;
    enum job_state state; /* these two are for a list */
    int64_t limit;

    _Atomic bool done;
    char error[DB_TEXT_SIZE]; /* empty unless it failed */
    struct counts counts;
    struct listed *listed;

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

/* Leaves a transaction open, unless the request is `alone` in it and needs none. */
bool request_write(struct request *request, struct store *store, struct calendar calendar,
                   bool alone);
bool request_read(struct request *request, struct store *store);

/* Gives up the queue's reference. `error` is NULL for a success. */
void request_finish(struct request *request, const char *error);

#endif

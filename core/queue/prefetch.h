/* Jobs on their way between the database and the consumers. The poller puts claims in, consumers
 * take them and put them back with an ack, and only the poller frees one.
 *
 * A handler gets one job for each free consumer. While its runs are short it also gets as many as
 * it can start in the next few milliseconds, which is what makes batches.
 *
 * The poller visits only the active handlers: those that have jobs, here or in the database, or
 * whose consumers have done something since its last visit. So the others cost nothing. */
#ifndef CORE_QUEUE_PREFETCH_H
#define CORE_QUEUE_PREFETCH_H

#include "core/pool/trigger.h"
#include "core/queue/claim.h"
#include "core/queue/request.h"

enum { MAX_BATCH = 5000 };

/* The starts that a rate allows in this time may be claimed together, since commits take time. */
#define RATE_BURST (10 * LSCHED_MILLISECOND)

enum consumer_state {
    CONSUMER_ABSENT, /* it has not asked for a job, or is paused; none is claimed for it */
    CONSUMER_IDLE,   /* it waits to be woken */
    CONSUMER_COMING, /* its task is due, and will take a job */
    CONSUMER_BUSY,
    CONSUMER_STATES
};

/* Runs one job of a handler at a time. */
struct consumer {
    struct trigger trigger; /* the handler holds a reference */
    struct handler *handler;
    void (*interrupt)(void *data); /* see queue_trigger.h */

    /* Under `prefetch->lock`. */
    enum consumer_state state;
    struct claim *claim;
    lsched_nanos free_since;
    struct consumer *next;
};

struct handler_options {
    int64_t attempts;           /* a job that keeps losing its host is dead after these */
    lsched_nanos rate_interval; /* between starts, across all hosts; or 0 */
    lsched_nanos keep;          /* how long a finished job stays */
    bool reports_death;         /* with a job of its own, for each that is dead */
};

struct handler {
    struct prefetch *prefetch;
    struct handler *next;        /* never changes */
    struct handler *next_active; /* while it is active, only the poller changes this */
    _Atomic bool triggered;      /* its recurring jobs are to run now */

    /* Under `prefetch->lock`. */
    bool is_active;
    struct handler_options latest_options;
    struct claims ready;
    lsched_nanos ready_since;
    struct consumer *consumers;
    size_t consumers_in[CONSUMER_STATES];
    lsched_nanos job_time; /* a running average of the time that a consumer needs for a job */

    /* The poller's own. */
    struct handler_options options; /* as of prefetch_demand */
    size_t free_consumers;          /* those with no job ready for them, as of prefetch_demand */
    size_t room;                    /* how many jobs to claim, as of prefetch_demand */
    struct claims claimed;          /* in the transaction that is open */
    struct next_due {
        lsched_nanos due, not_before;
    } pending, lapsed;
    lsched_nanos rate_allows_at;
    bool needs_peek;  /* `pending` and `lapsed` may be out of date */
    bool takes_locks; /* the jobs that it last claimed had a key or a serial value */

    char name[];
};

struct prefetch {
    pthread_mutex_t lock;
    const struct wakeup_fd *wakeup;             /* the poller's */
    _Atomic(struct handler *) handlers, active; /* lists that can be read without the lock */
    _Atomic size_t handler_count;
    void *names; /* of the handlers, as a tsearch tree */
    size_t present_consumers;
    struct claims finished;
    size_t lapsed_out, last_attempts_out; /* claimed and not finished */
    bool urgent;                          /* the poller has been woken since its last demand */
};

struct demand {
    bool has_consumers; /* some consumer is present */
    bool urgent;        /* record what has finished now, and do not wait for more */
    bool has_claims;    /* some job is ready or running */
    bool has_backlog;   /* more are ready than the free consumers can take */
    size_t active_handlers;
    size_t lapsed_out, last_attempts_out;
};

/* Finds the handler with that name, or adds it. NULL if out of memory. */
struct handler *prefetch_add_handler(struct prefetch *prefetch, const char *name,
                                     struct handler_options options);
bool prefetch_has_handler(struct prefetch *prefetch, const char *name);
bool prefetch_has_consumer(struct prefetch *prefetch, const char *name); /* NULL for any handler */
void prefetch_free(struct prefetch *prefetch);

/* Lists a new consumer, whose `handler` is set. */
void consumer_add(struct consumer *consumer);

/* The next job, which lasts until consumer_finish; or NULL. With `may_idle`, the consumer is then
 * woken when there is one. */
struct claim *consumer_take(struct consumer *consumer, bool may_idle);

/* The claim's `delay`, `error` and `result` are set already. The consumer must take again soon. */
void consumer_finish(struct consumer *consumer, enum ack ack);

/* Has the handler's recurring jobs run now. */
void consumer_trigger(struct consumer *consumer);

/* The consumer takes nothing for now. What was claimed for it is released. */
void consumer_leave(struct consumer *consumer);

/* Unlists a consumer that has left. Its queue may be closed from then on. */
void consumer_remove(struct consumer *consumer);

/* The rest is for the poller. */

/* Once their ends are recorded: counts what the jobs have missed against their handlers' tasks. */
void prefetch_count_missed(struct prefetch *prefetch, const struct claims *recorded);

/* Makes the handler with that name active, if there is one, and sets its `needs_peek`. */
void prefetch_expect_jobs(struct prefetch *prefetch, const char *name);

/* Moves what has finished, or has been ready for too long, to `finished`. Sets each active
 * handler's `options`, `free_consumers` and `room`. On a virtual clock nothing is claimed ahead,
 * and every handler stays active, so that they are served in one order. */
struct demand prefetch_demand(struct prefetch *prefetch, struct claims *finished, bool is_virtual);

/* Makes each handler's `claimed` ready, and wakes its consumers. */
void prefetch_deliver(struct prefetch *prefetch);

/* On a virtual clock: the handler's idle consumers are to look for a job at `instant`. */
void prefetch_wake_at(struct handler *handler, lsched_nanos instant);

/* The jobs that are ready or running. The caller frees `items`, which is NULL if out of memory. */
struct claim_array prefetch_list(struct prefetch *prefetch);

/* After renewing those leases. A job whose lease is gone, because it was cancelled or replaced,
 * does not start. Nor does one that another host has taken, and a run of that is interrupted. */
void prefetch_extend(struct prefetch *prefetch, struct claim_array claims, lsched_nanos expires);

/* Keeps the jobs that the request has cancelled or replaced from starting. */
void prefetch_withdraw(struct prefetch *prefetch, const struct request *request);

#endif

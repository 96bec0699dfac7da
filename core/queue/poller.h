/* Keeps the prefetch buffer and the database in step. Each poll is at most one transaction, which
 * records what has finished, renews the leases, frees those of other hosts that have run out, and
 * claims. If it fails, nothing is forgotten, and it is tried again later. Only the writer's thread
 * calls. */
#ifndef CORE_QUEUE_POLLER_H
#define CORE_QUEUE_POLLER_H

#include "core/db/backoff.h"
#include "core/queue/prefetch.h"

struct poller {
    lsched_nanos lease;
    void (*log)(void *context, bool is_warning, const char *message);
    void *context;
    struct prefetch *prefetch;
    struct queue_db *db;
    struct calendar calendar;

    struct demand demand;
    struct claims finished;    /* and not yet recorded */
    struct claims undelivered; /* claimed in the open transaction, and not to run */
    lsched_nanos record_at, renew_at, sweep_at, reap_from;
    struct backoff backoff;
    uint64_t listening; /* which of its connections last began to listen */

    uint64_t holders; /* the next name for a claim's locks; it starts at random */

    bool needs_search;         /* handlers that are not active may have jobs */
    bool has_changed;          /* jobs may have been added since the last sweep */
    lsched_nanos rechecked_at; /* when a sweep last looked for changes that were not announced */
    void *unhandled;           /* a tsearch tree of the unknown handlers that have been reported */
    size_t unhandled_count;
};

/* False if there was nothing to do. With `flush`, every run that has finished is recorded, if the
 * database allows. */
bool poller_poll(struct poller *poller, bool flush);

/* On a virtual clock, in place of polling: does all that is due, and tells the idle consumers when
 * there will be more. */
void poller_settle(struct poller *poller);

/* When the next poll is due, unless a consumer wakes first. */
lsched_nanos poller_next(const struct poller *poller);

/* Jobs may have been added or moved. */
void poller_notice_change(struct poller *poller);

void poller_free(struct poller *poller);

__attribute__((format(printf, 3, 4))) void poller_log(const struct poller *poller, bool is_warning,
                                                      const char *format, ...);

/* ---- The steps of a poll. Each begins the transaction if it needs one. ---- */

/* dequeue.c: finds out which handlers have jobs, and when their first is due. */
bool dequeue_peek(struct poller *poller);
/* Puts each new claim in its handler's `claimed`, or in `undelivered`. */
bool dequeue_claim(struct poller *poller);
/* Ends any pause in claiming lapsed jobs. */
void dequeue_retry_lapsed(struct poller *poller);
/* When there will be a job to claim for the handler, or a reason to peek. */
lsched_nanos dequeue_next(const struct poller *poller, const struct handler *handler);

/* rate.c */
struct allowance {
    size_t starts;
    epoch_micros last, interval;
};

/* Finds how many of the handler's jobs may start now. */
bool rate_check(struct poller *poller, struct handler *handler, struct allowance *allowance);
/* Counts the handler's `claimed` against its rate. */
bool rate_spend(struct poller *poller, struct handler *handler, struct allowance allowance);

/* locks.c, whose functions need a transaction. Before a claim, this waits for the host's turn if
 * the handler's last jobs took locks. */
bool locks_expect(struct poller *poller, const struct handler *handler);
/* A claim that this leaves `parked` is over. */
bool locks_take(struct poller *poller, struct handler *handler, struct claim_array claims);
bool locks_renew(struct poller *poller, struct claim_array claims);
/* Sets `woke` if a parked job can now be claimed. */
bool locks_release(struct poller *poller, struct claim_array claims, bool *woke);
/* Releases, as locks_release does, the locks whose leases have run out. */
bool locks_reap(struct poller *poller, bool *woke);

/* lease.c: renews every lease that this host holds. The caller frees the renewal's `items`. */
bool lease_renew(struct poller *poller, struct claim_array *renewal);
/* Call it once the renewal is committed. */
void lease_conclude_renewal(struct poller *poller, struct claim_array renewal, lsched_nanos began);
lsched_nanos lease_expiry(const struct poller *poller, lsched_nanos began);
lsched_nanos lease_renewal_interval(const struct poller *poller);

/* sweep.c */
bool sweep(struct poller *poller, lsched_nanos now);

/* ack.c: records how those claims have ended. */
bool ack_record(struct poller *poller, const struct claims *claims);

/* After the database has rejected what has finished: commits each by itself. */
bool ack_record_singly(struct poller *poller);

#endif

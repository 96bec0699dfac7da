/* A job that this process holds a lease on. */
#ifndef CORE_QUEUE_CLAIM_H
#define CORE_QUEUE_CLAIM_H

#include "core/queue/queue_db.h"

/* How a job's run is acknowledged. */
enum ack {
    ACK_DONE,
    ACK_RETRY,
    ACK_SNOOZE,
    ACK_DEAD,
    ACK_RELEASE, /* it was interrupted, and spends no attempt */
    ACK_UNCLAIM, /* it never started */
};

struct batch_counts {
    int64_t succeeded, dead, cancelled;
};

struct claim {
    int64_t id, fence;
    int64_t attempt; /* this one, from 1 */
    int64_t lapses;  /* how many earlier attempts ended with the loss of their host */
    int64_t priority;
    epoch_micros slot;                          /* when it first fell due */
    const char *data, *key, *schedule, *serial; /* any may be NULL */

    /* A job that calls on_dead has the id of the dead job here, and its fields. Others have 0. */
    int64_t dead_job;
    char *former_key, *former_serial, *cause_of_death;

    bool completes_batch;
    struct batch_counts batch;

    /* The rest is the queue's. */
    struct claim *next;
    struct handler *handler;
    epoch_micros next_slot; /* CIVIL_NEVER unless it recurs; set when its end is recorded */
    epoch_micros next_due;  /* for a triggered run, the time that it leaves alone; or CIVIL_NEVER */
    uint64_t missed;        /* occurrences that this passes over */
    bool is_skipped;        /* this occurrence is missed too, and does not run */
    bool is_in_batch, has_details;
    bool reports_death; /* its handler's option */
    lsched_nanos keep;  /* its handler's option */
    epoch_micros claimed_at, first_lease;
    lsched_nanos expires;  /* the lease, by our clock; never later than by the database's */
    bool in_doubt;         /* its commit failed, or the answer to that was lost */
    bool is_dead_lettered; /* it is dead without this attempt having been made */
    enum lease { LEASE_GONE, LEASE_RENEWED, LEASE_TAKEN } lease; /* as renewing found it */
    bool lost;            /* its lease is gone, so it must not start */
    bool is_taken;        /* by another host */
    bool has_just_lapsed; /* the attempt before this one lost its host */
    bool is_last_attempt; /* it has lapsed before, and is dead if it lapses again */

    /* For locks.c. */
    int64_t holder;
    enum { PARKED_NOT, PARKED_FOR_KEY, PARKED_FOR_SERIAL } parked;
    bool was_found; /* by the last statement that looked for its lock */

    bool is_decided; /* its run has set `ack` itself */
    enum ack ack;
    lsched_nanos delay;
    char *error, *result;
    char strings[];
};

void claim_free(struct claim *claim);

/* First in, first out. Zeroed, it is empty. */
struct claims {
    struct claim *first, *last;
    size_t count;
};

void claims_add(struct claims *claims, struct claim *claim);
struct claim *claims_pop(struct claims *claims); /* NULL if there is none */
void claims_move(struct claims *to, struct claims *from);
void claims_free(struct claims *claims);

struct claim_array {
    struct claim **items;
    size_t count;
};

/* A statement to run once for each claim that needs it. */
struct claim_query {
    struct queue_db *db;
    enum sql statement;
    bool (*needs)(const struct claim *claim, enum sql statement); /* NULL if all do */
    void (*bind)(const struct claim_query *query, struct claim *claim, struct datum *arguments);
    void (*on_row)(struct claim *claim, const struct datum *columns); /* optional */
    epoch_micros time;                                                /* for `bind` */

    /* Set by claim_query_run. */
    size_t needed;  /* how many claims it ran for */
    size_t changed; /* how many rows it wrote */
};

bool claim_query_run(struct claim_query *query, struct claim_array claims);

#endif

#ifndef CORE_QUEUE_CLAIM_H
#define CORE_QUEUE_CLAIM_H

#include "core/calendar/civil.h"
#include "core/lsched.h"

/* How a job's run is acknowledged. The last is the queue's own, for a job that never started. */
enum ack { ACK_DONE, ACK_RETRY, ACK_DEAD, ACK_RELEASE, ACK_UNCLAIM };

/* A job that this process holds a lease on. */
struct claim {
    int64_t id, fence;
    int64_t attempt; /* this one, from 1 */
    int64_t lapses;  /* how many of the others ended with the loss of their host */
    epoch_micros slot;
    const char *data, *key, *schedule; /* any may be NULL */

    /* The rest is the queue's. */
    struct claim *next;
    struct handler *handler;
    epoch_micros next_slot; /* CIVIL_NEVER unless it recurs; set when its end is recorded */
    uint64_t missed;        /* occurrences that this passes over */
    bool is_skipped;        /* it is one of them */
    epoch_micros claimed_at, first_lease;
    lsched_nanos expires;  /* here; never later than in the database */
    bool in_doubt;         /* its commit failed, or the answer to that was lost */
    bool is_dead_lettered; /* it is dead without this attempt having been made */
    enum lease { LEASE_GONE, LEASE_RENEWED, LEASE_TAKEN } lease; /* as renewing found it */
    bool lost, has_just_lapsed, is_last_attempt;
    enum ack ack;
    lsched_nanos delay;
    char *error;
    char strings[];
};

/* First in, first out. Zeroed, it is empty. */
struct claims {
    struct claim *first, *last;
    size_t count;
};

void claims_add(struct claims *claims, struct claim *claim);
struct claim *claims_pop(struct claims *claims); /* NULL if there is none */
void claims_move(struct claims *to, struct claims *from);
void claims_free(struct claims *claims);

#endif

#ifndef CORE_QUEUE_CLAIM_H
#define CORE_QUEUE_CLAIM_H

#include "core/calendar/civil.h"
#include "core/lsched.h"

/* The last is the queue's own, for a job that never started. */
enum verdict { VERDICT_DONE, VERDICT_RETRY, VERDICT_DEAD, VERDICT_RELEASE, VERDICT_UNCLAIM };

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
    uint64_t missed; /* occurrences that recording its end passes over */
    bool is_skipped; /* it is one of them */
    epoch_micros claimed_at, first_lease;
    lsched_nanos expires;  /* here; never later than in the database */
    bool in_doubt;         /* its commit failed, or the answer to that was lost */
    bool is_dead_lettered; /* it is dead without this attempt having been made */
    bool lost, has_just_lapsed, is_last_chance;
    enum verdict verdict;
    lsched_nanos delay;
    char *error;
    char strings[];
};

#endif

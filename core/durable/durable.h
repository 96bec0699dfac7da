/* A queue of jobs in a database, shared with any number of other processes.
 *
 * One thread of its own makes every change, and a second, started on first need, counts and lists.
 * So nothing here waits for the database, and any thread may call. Callbacks come on those threads
 * with no lock held, unless they say otherwise. */
#ifndef LSCHED_DURABLE_H
#define LSCHED_DURABLE_H

#include "request.h"

struct durable;
struct handler;

struct durable_config {
    const struct store_driver *driver;
    const char *where;
    bool create; /* the queue, if it is missing */
    lsched_nanos lease, timeout;
    void (*log)(void *context, bool is_warning, const char *message);
    void *context;
};

/* Connects with the first request. NULL if out of memory, descriptors or threads. */
struct durable *durable_open(const struct durable_config *config);

/* Every seat must have left. Gives the database a little time to record how their runs ended. */
void durable_close(struct durable *durable);

/* It is served after every run that has finished by now has been recorded. */
void durable_submit(struct durable *durable, struct request *request);

/* Needed for cron schedules. The calendar must outlive the queue. */
void durable_set_calendar(struct durable *durable, struct calendar calendar);

struct summary {
    bool counted;
    struct counts counts;
    char error[STORE_TEXT_SIZE]; /* empty unless the last use of the database failed */
};

/* What was last found. From the first call on, the queue keeps it fresh. */
struct summary durable_summary(struct durable *durable);

/* ---- Running jobs ---- */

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
    epoch_micros claimed_at, first_lease;
    lsched_nanos expires; /* here; never later than in the database */
    bool in_doubt;        /* its commit failed, or the answer to that was lost */
    bool is_buried;       /* it is dead without this attempt having been made */
    bool lost, has_just_lapsed, is_last_chance;
    enum verdict verdict;
    lsched_nanos delay;
    char *error;
    char strings[];
};

/* Runs one job of a handler at a time. Its owner sets the first three fields, zeroes the others,
 * and keeps it until the queue is closed. Jobs are claimed only for seats that have asked for one.
 */
struct seat {
    struct handler *handler;
    void (*wake)(struct seat *seat); /* it should call seat_take, or else seat_step_out */
    /* Another host has taken its job. Called under the lock that seat_finish takes, so it cannot
     * reach the next job. It must not call the queue. */
    void (*interrupt)(struct seat *seat);

    enum seat_state { SEAT_ABSENT, SEAT_IDLE, SEAT_COMING, SEAT_BUSY, SEAT_STATES } state;
    bool listed;
    struct claim *claim;
    lsched_nanos free_since;
    struct seat *next, *next_idle, *next_woken;
};

/* A job that keeps losing its host is dead after `attempts`. NULL if out of memory. */
struct handler *durable_handle(struct durable *durable, const char *name, int64_t attempts);

/* The next job, which lasts until seat_finish; or NULL. With `rest`, the seat is then woken when
 * there is one. */
const struct claim *seat_take(struct seat *seat, bool rest);

/* `delay` is for a retry. `error` is copied, and may be NULL. The seat should take again soon. */
void seat_finish(struct seat *seat, enum verdict verdict, lsched_nanos delay, const char *error);

/* The seat takes nothing for now, or ever again. What was claimed for it is released, unspent. */
void seat_step_out(struct seat *seat);

#endif

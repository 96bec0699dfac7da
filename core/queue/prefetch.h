/* Jobs on their way between the database and the seats. The broker puts claims in, seats take them
 * and put them back with a verdict, and only the broker frees one.
 *
 * A handler gets one job for each free seat. While its runs are short it also gets as many as it
 * can start in the next few milliseconds, which is what makes batches. */
#ifndef CORE_QUEUE_PREFETCH_H
#define CORE_QUEUE_PREFETCH_H

#include "core/pool/trigger.h"
#include "core/queue/claim.h"
#include "core/queue/db_thread.h"
#include "core/queue/request.h"

enum { MAX_BATCH = 1000 };

/* First in, first out. Zeroed, it is empty. */
struct claims {
    struct claim *first, *last;
    size_t count;
};

void claims_add(struct claims *claims, struct claim *claim);
struct claim *claims_pop(struct claims *claims); /* NULL if there is none */
void claims_move(struct claims *to, struct claims *from);
void claims_free(struct claims *claims);

/* Runs one job of a handler at a time. Jobs are claimed only for seats that have asked for one. */
struct seat {
    struct trigger trigger; /* the handler holds a reference */
    struct handler *handler;
    void (*interrupt)(void *data); /* see consumer.h */

    /* Under the tray's lock. */
    enum seat_state { SEAT_ABSENT, SEAT_IDLE, SEAT_COMING, SEAT_BUSY, SEAT_STATES } state;
    struct claim *claim;
    lsched_nanos free_since;
    struct seat *next, *next_idle, *next_woken;
    _Atomic bool closed;
};

struct handler {
    struct tray *tray;
    struct handler *next; /* never changes */
    _Atomic int64_t attempts;

    /* Under the tray's lock. */
    struct claims ready;
    lsched_nanos ready_since;
    struct seat *seats, *idle;
    size_t seats_in[SEAT_STATES];
    lsched_nanos pace; /* a running average of the time that a seat needs for a job */

    /* The broker's own. */
    size_t free_seats, room; /* as of tray_survey */
    struct claims claimed;   /* in the transaction that is open */
    struct outlook {
        lsched_nanos due, not_before;
    } pending, lapsed;
    bool needs_peek;

    char name[];
};

struct tray {
    pthread_mutex_t lock;
    const struct clerk *broker;
    _Atomic(struct handler *) handlers;
    struct claims finished;
    size_t lapsed_out, last_chances_out; /* claimed and not finished */
    bool urgent;                         /* the broker has been rung since its last survey */
};

struct survey {
    bool attended; /* some seat is present */
    bool urgent;   /* record what has finished now, and do not wait for more */
    bool holding;  /* some job is ready or running */
    bool stocked;  /* more are ready than the seats can take, and they will not ring for each */
    size_t lapsed_out, last_chances_out;
};

/* Or finds the one with that name. */
struct handler *tray_add_handler(struct tray *tray, const char *name, int64_t attempts);
bool tray_has_seat(struct tray *tray, const char *name);
void tray_free(struct tray *tray);

/* Lists a new seat, whose `handler` is set. */
void seat_add(struct seat *seat);

/* The next job, which lasts until seat_finish; or NULL. With `rest`, the seat is then woken when
 * there is one. */
const struct claim *seat_take(struct seat *seat, bool rest);

/* `delay` is for a retry. `error` is copied, and may be NULL. The seat should take again soon. */
void seat_finish(struct seat *seat, enum verdict verdict, lsched_nanos delay, const char *error);

/* The seat takes nothing for now, or ever again. What was claimed for it is released, unspent. */
void seat_step_out(struct seat *seat);

/* Has its task run now, to take a job; or steps out, if the task is paused. */
void seat_wake(struct seat *seat);

/* The rest is for the broker. */

/* Once their ends are recorded: counts what the jobs have missed against their handlers' tasks. */
void tray_count_missed(struct tray *tray, const struct claims *recorded);

/* Moves what has finished, or has been ready for too long, to `finished`. Sets each handler's
 * `free_seats` and `room`. */
struct survey tray_survey(struct tray *tray, struct claims *finished);

/* Makes each handler's `claimed` ready, and wakes its seats. */
void tray_deliver(struct tray *tray);

/* The jobs that are ready or running, in an array for the caller to free. NULL if out of memory. */
struct claim **tray_list(struct tray *tray, size_t *count);

/* What renewing found. A job that is gone was cancelled or replaced. */
enum lease { LEASE_GONE, LEASE_RENEWED, LEASE_TAKEN };

/* After renewing those. The others do not start, and a run of one that is taken is interrupted. */
void tray_extend(struct tray *tray, struct claim **claims, const enum lease *leases, size_t count,
                 lsched_nanos expires);

/* Keeps the jobs that the request has cancelled or replaced from starting. */
void tray_withdraw(struct tray *tray, const struct request *request);

#endif

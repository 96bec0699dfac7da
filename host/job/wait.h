/* Every call that blocks. A job gives up its worker by suspending its coroutine. Where it cannot
 * yield, and in the script itself, the thread runs other due jobs meanwhile. */
#ifndef HOST_JOB_WAIT_H
#define HOST_JOB_WAIT_H

#include "host/job/job_control.h"

/* Work outside the scheduler, such as a program or a request to a database, which a wait starts and
 * sees to its end. An interrupt is raised only once the work is over, and no virtual time passes
 * meanwhile. Each kind's own structure begins with this. */
struct async_op {
    const struct async_op_type *type;
    struct waker waker;
    lsched_nanos timeout; /* optional: its results are pushed after this long, done or not */
    _Atomic bool done, progressed;
    bool started;
    bool is_clean_up; /* a <close> handler began it after the interrupt, so it may finish */
};

struct async_op_type {
    size_t size;
    void (*start)(lua_State *L, struct async_op *op); /* leads to one async_op_complete */
    bool (*cancel)(struct async_op *op); /* perhaps many times; true to stop waiting for it */
    int (*push_results)(lua_State *L, struct async_op *op);
    void (*close)(struct async_op *op); /* once; async_op_complete must not be called afterwards */
};

/* See stuck_waits.h, which tells a listening socket from other descriptors when that matters. */
enum awaited { AWAITS_OTHER, AWAITS_CHANNEL, AWAITS_DESCRIPTOR, AWAITS_CONNECTION };

#define DEADLOCK_MESSAGE                                                                           \
    "waits for a channel that no task is left to use; close it after the last push"

struct wait {
    /* The caller sets these. Without `is_over`, only time ends the wait. */
    bool (*is_over)(struct wait *wait);
    int (*finish)(lua_State *L, struct wait *wait, bool over); /* pushes the call's results */
    void (*close)(struct wait *wait);                          /* once, however the wait ends */
    struct async_op *async_op;
    struct scheduler *subject;
    enum awaited awaits;
    int fd;           /* if it awaits a descriptor or a connection */
    bool cancels;     /* the jobs that it watches are cancelled, with an interrupt, when it ends */
    bool must_poll;   /* nothing wakes a job when it is over */
    bool caller_runs; /* it is for a rejected job, which is run once and at once */

    struct state *state;
    struct scheduler *clock; /* in a job, its own scheduler */
    struct waker waker;      /* its task is the job that suspends for it, if one can */
    lsched_nanos deadline, give_up_at;
    void *data; /* see wait_begin_with */
    bool began, parked, is_reusable, is_deadlocked;
    uint32_t count;    /* of `watchers` */
    uint32_t watching; /* the first so many are linked to their jobs */
    uint32_t settled;  /* for `is_over`'s own use */
    struct watcher watchers[];
};

/* Pushes a wait that is closed with the calling C function, with room to watch that many jobs. */
struct wait *wait_begin(lua_State *L, struct scheduler *scheduler, lsched_nanos timeout,
                        uint32_t jobs);

/* The same, with `size` zeroed bytes of the caller's at its `data`, and no room for jobs. */
struct wait *wait_begin_with(lua_State *L, struct scheduler *scheduler, lsched_nanos timeout,
                             size_t size);

/* Adds a job to the wait's `watchers`. */
void wait_watch(struct wait *wait, struct job *job);

/* Has those jobs wake the wait from now on. False if they already would. Unless this is called, the
 * script puts it off until it has to sleep, because it often runs those jobs itself. */
bool wait_start_watching(struct wait *wait);

/* The script does nothing more until this wait is over. Call before its jobs are placed. */
void wait_park(struct wait *wait);

/* An `is_over` for a wait that watches one job. */
bool wait_has_ended(struct wait *wait);

/* A `finish` that returns whether the wait was over, or timed out. */
int wait_push_over(lua_State *L, struct wait *wait, bool over);

/* Must be the calling C function's return expression. Serves others at least once, unless the
 * wait is over already. */
int wait_run(lua_State *L, struct wait *wait);

/* In the script: runs what is due at home, each task once at most, for up to `budget`. */
void wait_poll(lua_State *L, struct state *root, lsched_nanos budget);

#endif

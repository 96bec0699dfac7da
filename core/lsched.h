/* lsched: run C callbacks after a delay or periodically, on a pool of threads.
 *
 * Unless its comment says otherwise, a function may be called from any thread and from inside a
 * callback, and one that fails has changed nothing. Callbacks are called with no lock held.
 * Structures are copied; the caller keeps what it passes. Leave `reserved` fields zero: later
 * versions take new fields from them, so the ABI stays.
 *
 * The library takes no signal and leaves libev's default loop alone. It never exits or aborts,
 * except that libev, and GLib for cron, abort if one of their own few small allocations fails. */
#ifndef LSCHED_H
#define LSCHED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define LSCHED_VERSION "0.3.0"

typedef struct lsched lsched;

/* A duration, or an instant on the scheduler's monotonic clock. Sums saturate at LSCHED_NEVER. */
typedef int64_t lsched_nanos;
#define LSCHED_NEVER INT64_MAX
#define LSCHED_MICROSECOND INT64_C(1000)
#define LSCHED_MILLISECOND INT64_C(1000000)
#define LSCHED_SECOND INT64_C(1000000000)

/* Names a task, and is never 0. An id stays safe to use after its task has ended. */
typedef uint64_t lsched_id;

enum lsched_status {
    LSCHED_OK,
    LSCHED_INVALID,
    LSCHED_NO_MEMORY,
    LSCHED_NO_THREAD,
    LSCHED_FULL,
    LSCHED_SHUT_DOWN,
    LSCHED_ENDED,
    LSCHED_UNAVAILABLE, /* an optional module or a database */
};

/* A static sentence fragment, such as "the scheduler is shut down". */
const char *lsched_strerror(enum lsched_status status);

/* Where a task runs: one of these, or a worker's number from 1 to LSCHED_MAX_WORKERS. */
typedef int lsched_place;
enum {
    LSCHED_ANY = 0,   /* whichever worker is free */
    LSCHED_HOME = -1, /* the application's thread, inside lsched_serve */
    LSCHED_HELD = -2, /* nowhere, until it is moved */
};
#define LSCHED_MAX_WORKERS 1024
#define LSCHED_MAX_TASKS 250000000

/* ---- The scheduler ---- */

struct lsched_config {
    int workers;             /* most threads, but see max_workers. 0: one that leaves when idle */
    lsched_nanos keep_alive; /* an idle worker with no task of its own ends after this long */
    size_t max_pending;      /* tasks past this many are refused with LSCHED_FULL */
    bool delayed_after_shutdown;
    bool periodic_after_shutdown;
    bool precise; /* spin a little longer before a deadline, to start within microseconds */
    /* Time starts at 0 and moves only in lsched_advance, and every task runs at home. It can
     * change only while the scheduler is idle, and no other thread is scheduling. */
    bool virtual_clock;

    /* The context and the hooks are fixed by lsched_create. */
    void *context;
    void (*on_worker_start)(void *context, int worker); /* on the worker's thread */
    void (*on_worker_stop)(void *context, int worker);
    /* Home has an earlier deadline than before, or the last task has ended. Called on any
     * thread; it should only wake the thread that calls lsched_serve. */
    void (*on_home_event)(void *context);

    /* If this is above `workers`, threads are added up to this many while tasks wait and workers
     * are blocked off the CPU. They end when idle. 0 by default. */
    int64_t max_workers;

    uint64_t reserved[7];
};

/* Start from these and change what you need. `workers` is the number of cores, or the cgroup's CPU
 * quota if that is lower, and at least 4. Threads start on demand. */
struct lsched_config lsched_defaults(void);

/* `config` may be NULL for the defaults. Starts no thread. */
enum lsched_status lsched_create(const struct lsched_config *config, lsched **created);

/* Cancels what waits, lets running callbacks return, joins the workers and frees everything.
 * Not from a callback, and no other call on `pool` may follow or overlap it. */
void lsched_destroy(lsched *pool);

struct lsched_config lsched_get_config(lsched *pool);

/* Shrinking never disturbs a run, and waits for the tasks pinned to a surplus worker. */
enum lsched_status lsched_configure(lsched *pool, const struct lsched_config *config);

/* Starts the workers that are not running yet, and returns how many that was. */
int lsched_prestart(lsched *pool);

/* Whether it had started a worker before a fork that made this process. If so, threads and locks
 * are missing, and no other call may be made on it. */
bool lsched_lost_to_fork(lsched *pool);

lsched_nanos lsched_now(const lsched *pool);

/* ---- Tasks ---- */

enum lsched_outcome {
    LSCHED_COMPLETED,
    LSCHED_FAILED, /* as above, and counted as a failure */
    LSCHED_RETRY,  /* failed, and to be tried again at `resume_at`; later runs keep their times */
    LSCHED_SUSPENDED,   /* the run goes on in another call, at `resume_at` or after lsched_wake */
    LSCHED_DEFERRED,    /* the run did not begin; the task waits again with the same deadline */
    LSCHED_INTERRUPTED, /* the run ended because it was told to stop, and is counted so */
};

/* One call of a task's function. Valid until that call returns. */
struct lsched_run {
    lsched *pool;
    lsched_id id;
    lsched_nanos due;
    lsched_nanos started; /* up to one kernel tick short, if it is over 20 ms late */
    lsched_place place;   /* the worker's number, or LSCHED_HOME */
    bool resumed;
    bool triggered; /* it was begun by lsched_trigger */

    /* The function may set these. */
    bool last; /* end the task after this run, even one that is deferred */
    enum lsched_outcome outcome;
    lsched_nanos resume_at;
};

typedef void lsched_fn(void *data, struct lsched_run *run);

/* Called exactly once for an accepted task, when it has ended and no run of it is in progress,
 * on the thread that ended it. */
typedef void lsched_release_fn(void *data);

enum lsched_kind {
    LSCHED_ONCE,
    LSCHED_FIXED_RATE,  /* at delay + k * period */
    LSCHED_FIXED_DELAY, /* a period after each run ends */
    LSCHED_RECURRING,   /* by a calendar or a queue; only the library makes such tasks */
};

/* What a fixed-rate or wall-clock task does when it has fallen behind. */
enum lsched_missed {
    LSCHED_MISSED_ALL,  /* makes up every run */
    LSCHED_MISSED_ONCE, /* makes up one */
    LSCHED_MISSED_SKIP, /* waits for its next slot, once it is a period or a minute late */
};

/* Every field but `fn` may be left zero. */
struct lsched_task {
    lsched_fn *fn;
    void *data;
    lsched_release_fn *release;
    enum lsched_kind kind;
    lsched_nanos delay; /* before the first run; negative means now */
    lsched_nanos period;
    enum lsched_missed missed;
    lsched_nanos jitter; /* each start is up to this much later, at random; the grid stays */
    lsched_place place;
    /* The application's own housekeeping: accepted and run until the scheduler has terminated,
     * whatever the limits and policies, and left out of the statistics. */
    bool chore;
    lsched_nanos not_before; /* an instant: the first run waits for this as well as for `delay` */
    lsched_nanos timeout;    /* for each run, suspensions included; see lsched_interrupted */
};

/* No run starts early, runs of one task never overlap, and equal deadlines in one place start in
 * the order scheduled. `id` may be NULL; it is set before the task can run. After a failure the
 * caller still owns `data`. */
enum lsched_status lsched_schedule(lsched *pool, const struct lsched_task *task, lsched_id *id);

/* Short forms of lsched_schedule. They return 0 if it fails. */
lsched_id lsched_after(lsched *pool, lsched_nanos delay, lsched_fn *fn, void *data);
lsched_id lsched_every_rate(lsched *pool, lsched_nanos initial, lsched_nanos period, lsched_fn *fn,
                            void *data);
lsched_id lsched_every_delay(lsched *pool, lsched_nanos initial, lsched_nanos delay, lsched_fn *fn,
                             void *data);

/* True if this call cancelled the task. One that waits is released before the call returns; a
 * run in progress finishes first. */
bool lsched_cancel(lsched *pool, lsched_id id);

/* For a task's own function, which nothing can stop by force: whether it should give up. That is so
 * once its timeout has passed, it is cancelled, the scheduler is shut down now or destroyed, or
 * another host has taken its stored job. It then sets an outcome that is still LSCHED_COMPLETED:
 * to LSCHED_FAILED for a timeout, and otherwise to LSCHED_INTERRUPTED. A suspended run is resumed
 * when its timeout passes. */
bool lsched_interrupted(struct lsched_run *run);

/* Blocks until the task has ended and its function has returned for the last time. Cancel and then
 * wait before freeing `data`, unless `release` does that. False if `timeout` passes first. Not from
 * that task's own function. */
bool lsched_wait(lsched *pool, lsched_id id, lsched_nanos timeout);

/* Cancels the waiting task with the earliest deadline, to make room. False if there is none. */
bool lsched_cancel_first(lsched *pool);

/* A paused task starts no run, unless triggered, and is cancelled by a shutdown. On resuming, an
 * overdue one-shot runs at once and a periodic task waits for its next slot. These return
 * LSCHED_INVALID if the task is already in that state. */
enum lsched_status lsched_pause(lsched *pool, lsched_id id);
enum lsched_status lsched_resume(lsched *pool, lsched_id id);

/* Runs the task now, or after the run in progress. A fixed rate keeps its grid. */
enum lsched_status lsched_trigger(lsched *pool, lsched_id id);

/* Moves the next run, and with it a fixed rate's grid. Like the three above, returns LSCHED_ENDED
 * if the task has no next run. */
enum lsched_status lsched_reschedule(lsched *pool, lsched_id id, lsched_nanos delay);

/* As lsched_reschedule, to an instant; one that is past means now. It also accepts a one-shot whose
 * function has been called, which then has this deadline if that call is deferred. */
enum lsched_status lsched_reschedule_at(lsched *pool, lsched_id id, lsched_nanos instant);

/* Changes where the task's function is called next. The deadline stays. */
enum lsched_status lsched_move(lsched *pool, lsched_id id, lsched_place place);

/* As lsched_move, but only for a task that is waiting for its next run. True if it moved. */
bool lsched_move_waiting(lsched *pool, lsched_id id, lsched_place place);

/* Resumes a suspended run now. If the run has not suspended yet, it will resume at once. */
void lsched_wake(lsched *pool, lsched_id id);

/* Finds the deadline of the task's next run. False if it has none, or none yet. */
bool lsched_due(lsched *pool, lsched_id id, lsched_nanos *due);

/* Calls `visit` for every task that has not ended. The task cannot end during its visit, which
 * must be brief and must not call the scheduler. */
typedef void lsched_visit_fn(void *context, void *data, bool running);
void lsched_each(lsched *pool, lsched_visit_fn *visit, void *context);

/* ---- The wall clock ---- */

/* Why this thread's last call from this section or the next failed, as in `the expression
 * "61 * * * *" is not valid: ...`. Read it before this thread makes another of them. */
const char *lsched_last_error(void);

/* Nanoseconds since 1970. A virtual clock's starts at 0, and only that one can be set. */
lsched_nanos lsched_time(lsched *pool);
enum lsched_status lsched_set_time(lsched *pool, lsched_nanos time);

/* As lsched_schedule, for a task that follows the wall clock even when that is set. Leave its
 * `kind`, `delay`, `period`, `missed` and `not_before` zero. A run that it defers counts as made.
 * `missed` is an argument, since a field left zero would make up every run after a long sleep.
 *
 * `zone` is a name such as "Europe/Berlin", or NULL for the expression's CRON_TZ= or else the local
 * zone. Cron needs the calendar module, and warns on stderr of an expression that is ambiguous or
 * fires no more. `time` is as from lsched_time; a past one means now. */
enum lsched_status lsched_schedule_cron(lsched *pool, const char *expression, const char *zone,
                                        enum lsched_missed missed, const struct lsched_task *task,
                                        lsched_id *id);
enum lsched_status lsched_schedule_at(lsched *pool, lsched_nanos time, enum lsched_missed missed,
                                      const struct lsched_task *task, lsched_id *id);

/* Short forms, which return 0 if they fail. They have LSCHED_MISSED_ONCE. */
lsched_id lsched_cron(lsched *pool, const char *expression, const char *zone, lsched_fn *fn,
                      void *data);
lsched_id lsched_at(lsched *pool, lsched_nanos time, lsched_fn *fn, void *data);

/* ---- Durable queues ---- */

/* Jobs in a database, shared with scripts and other processes. Needs that database's module. */
typedef struct lsched_queue lsched_queue;

/* Every field may be left zero. */
struct lsched_queue_config {
    lsched_nanos lease;   /* how long a dead host keeps its claims: 30 s */
    lsched_nanos timeout; /* for a lock or a connection: 5 s */
    /* Outages and the like, on the queue's own thread; it must not call the queue. Without it,
     * warnings go to stderr. */
    void (*log)(void *context, bool is_warning, const char *message);
    void *context;

    uint64_t reserved[4];
};

/* `where` is an SQLite file's path, ":memory:" or a postgresql:// address. `config` may be NULL.
 * Blocks until it has connected, and creates the queue if that is missing. */
enum lsched_status lsched_queue_open(lsched *pool, const char *where,
                                     const struct lsched_queue_config *config,
                                     lsched_queue **opened);

/* Interrupts its handlers, waits for them, and records how they ended. It is the only call on
 * `queue` that may come after lsched_destroy, and none may follow it. Not from a handler. Accepts
 * NULL. */
void lsched_queue_close(lsched_queue *queue);

/* Text is UTF-8. Every field but `handler` may be left zero. */
struct lsched_job {
    const char *handler;
    const char *json;   /* its data, which is checked, and handed over as it is */
    const char *key;    /* it replaces the job that has this key, unless `keep_existing` */
    const char *serial; /* jobs with one value run one at a time, across all hosts */
    lsched_nanos delay;
    int32_t priority; /* among a handler's due jobs, the highest goes first */
    bool keep_existing;
    int64_t id, attempt; /* set for a handler; attempts count from 1 */

    uint64_t reserved[4];
};

/* These block until the change is stored. After LSCHED_UNAVAILABLE it may have been, if only the
 * answer was lost. `id` may be NULL. Cancelling returns LSCHED_ENDED if there is no such job. */
enum lsched_status lsched_queue_submit(lsched_queue *queue, const struct lsched_job *job,
                                       int64_t *id);
enum lsched_status lsched_queue_cancel(lsched_queue *queue, int64_t id);

/* Returns NULL if the job is done, or else an error, which is copied. `job` lasts for the call, and
 * `run` is only to be read and passed to lsched_interrupted. Once that has returned true, the
 * attempt has failed if it timed out, and otherwise the job goes back to the queue. */
typedef const char *lsched_handler_fn(void *data, const struct lsched_job *job,
                                      struct lsched_run *run);

/* Every field but the first two may be left zero. */
struct lsched_handler {
    const char *name;
    lsched_handler_fn *fn;
    void *data;
    int concurrency;          /* 1 */
    int attempts;             /* before the job is dead: 10 */
    lsched_nanos retry_delay; /* 1 s; it doubles each time, up to an hour */
    lsched_nanos timeout;     /* for each attempt */
    lsched_nanos keep;        /* how long a finished job stays in the database */
    lsched_place place;       /* LSCHED_ANY or LSCHED_HOME */

    uint64_t reserved[4];
};

/* Calls the function at least once for each job with that name, until the queue is closed or the
 * scheduler is shut down. It is `concurrency` periodic tasks, whose `data` is the library's. */
enum lsched_status lsched_queue_handle(lsched_queue *queue, const struct lsched_handler *handler);

/* ---- Running tasks on the calling thread ---- */

/* Runs the first task in `place` if it is due by `limit` and by the clock; false if none was.
 * `place` is LSCHED_HOME or, inside a callback, that callback's own worker. */
bool lsched_serve(lsched *pool, lsched_place place, lsched_nanos limit);

/* The earliest deadline at home, and how many tasks are there. */
lsched_nanos lsched_home_due(lsched *pool);
size_t lsched_home_count(lsched *pool);

/* Lists the `data` of up to `capacity` tasks that wait at home, chores apart, and returns how many.
 * Moving many tasks is fastest in this order. */
size_t lsched_list_home(lsched *pool, void **data, size_t capacity);

/* For a callback that has to wait and cannot suspend: lends its worker to one due task, or else
 * sleeps until one is due, until `deadline`, or until lsched_nudge. May return early. */
void lsched_help(lsched *pool, int worker, lsched_nanos deadline);
void lsched_nudge(lsched *pool, int worker);

/* Moves a virtual clock on, running everything that falls due, in order. Home's thread only. */
enum lsched_status lsched_advance(lsched *pool, lsched_nanos duration);

/* ---- Ending ---- */

enum lsched_state { LSCHED_RUNNING, LSCHED_SHUTDOWN, LSCHED_TERMINATED };

/* Refuses new tasks, and cancels those that the two after-shutdown policies exclude. */
void lsched_shutdown(lsched *pool);

/* Refuses new tasks and starts no more runs. `visit`, which may be NULL, sees every task as in
 * lsched_each; those that wait are cancelled right after their visit. */
void lsched_shutdown_now(lsched *pool, lsched_visit_fn *visit, void *context);

enum lsched_state lsched_state(lsched *pool);

/* True if every accepted task has been released. */
bool lsched_is_idle(lsched *pool);

/* Blocks until the scheduler is idle, which after a shutdown means terminated. False if `timeout`
 * passes first. Runs nothing at home. Not from a callback. */
bool lsched_wait_idle(lsched *pool, lsched_nanos timeout);

/* ---- Statistics ---- */

struct lsched_stats {
    uint64_t pending;   /* tasks waiting for their next run */
    uint64_t active;    /* runs in progress, suspended ones included */
    uint64_t completed; /* runs that ended, however they did */
    uint64_t failed;
    uint64_t cancelled; /* tasks */
    uint64_t rejected;
    int workers;
    int largest_workers;
    lsched_nanos late_p50, late_p90, late_p99, late_max; /* `started` minus `due`, within 7% */
    uint64_t busy_workers;                               /* those that are not waiting for a task */

    uint64_t interrupted; /* runs */
    uint64_t missed;      /* runs that were dropped, or folded into another */
    uint64_t reserved[5];
};

struct lsched_stats lsched_stats(lsched *pool);

/* ---- Durations ---- */

/* Reads text such as "250us", "1.5s", "5 min", "1h30m", "2 Days", "PT5M" or "30" (seconds).
 * Returns NULL, or a static phrase that says what is wrong. */
const char *lsched_parse_duration(const char *text, size_t length, lsched_nanos *duration);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif

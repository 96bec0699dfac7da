/* A Lua task: the record that its handles, its home and the core's task all share.
 *
 * Fields that are not atomic belong to whoever has the core's task: the thread running it, or
 * its home while it waits there. */
#ifndef HOST_JOB_JOB_H
#define HOST_JOB_JOB_H

#include "core/base/spinlock.h"
#include "core/pool/retry.h"
#include "core/pool/trigger.h"
#include "host/analysis/grouping.h"
#include "host/copy/snapshot.h"
#include "host/job/scheduler.h"

struct arena;

enum outcome { OUTCOME_NONE, OUTCOME_DONE, OUTCOME_FAILED, OUTCOME_CANCELLED };

enum stage {
    STAGE_UNPLACED, /* waits at home, to be placed when it falls due or the script parks */
    STAGE_HOME,
    STAGE_LENT,  /* on a worker for one run, while its home is live */
    STAGE_EARLY, /* left at the call, since it captures only libraries */
    STAGE_AWAY,
};

/* What a job's `placement` is until it has a verdict. */
enum { PLACE_UNDECIDED = PLACE_PINNED + 1 };

/* What keeps a job at home whatever it captures. */
enum asked_home { ASKED_BY_NOTHING, ASKED_BY_OPTION, ASKED_BY_CLOCK, ASKED_BY_REJECTION };

/* A job's place in a snapshot. */
struct captures {
    struct snapshot *snapshot; /* with a reference; NULL if there is none */
    uint32_t root;
    bool stores; /* the job stores into a proxy; see store_log.h */
};

/* What a child takes over from the run that scheduled it, for when it runs in that same state. */
struct parent_captures {
    struct captures captures;
    struct pinned_group *pinned_group;
    bool has_strings; /* the script has given strings methods, and the copy has them */
};

struct timeout {
    lsched_nanos limit;   /* 0 for none */
    lsched_id timer;      /* these three are under the host's lock */
    lsched_id real_timer; /* on a virtual clock, for the application's max_timeout; or 0 */
    bool fired;
    _Atomic bool stopping_async_op; /* it is interrupted, and waits for a program to end */
};

/* Allocated only for a job that has `retry` or `timeout`. */
struct job_options {
    struct retry retry;
    struct timeout timeout;
};

/* What a job needs while it is lent to a worker for one run. */
struct snapshot_run {
    lsched_nanos due;        /* of the run that the copy is for */
    _Atomic bool has_stored; /* that run's log of stores is on its way home */
};

/* The part of a job that a plain one-shot never needs. What every run reads comes first. */
struct job_extra {
    struct trigger *trigger; /* NULL if it has a delay and a period */
    uint64_t times;          /* 0 for no limit */
    const void *warm[2];     /* addresses that its runs read first, to be prefetched */
    uint64_t copy_epoch; /* its home's epoch when it was lent, if it only reads its copy; or 0 */
    uint32_t turns;      /* equal among jobs that a capture makes take turns; or 0 */
    _Atomic bool has_on_done;

    _Atomic(struct pinned_group *) pinned_group;
    struct activation *activation;          /* while a run is suspended */
    struct parent_captures parent_captures; /* zeroed unless its parent ran on a copy */
    struct snapshot_run snapshot_run;

    lsched_nanos period;
    uint64_t identity; /* what a reload knows a repeating task by, if it came after loading; or 0 */
    _Atomic lsched_id chain; /* of a one-shot that schedules itself again, the first task; or 0 */
    _Atomic(struct saved_task *) saved; /* what --state keeps of it, or NULL */
    struct text *reason, *group;
    _Atomic uint64_t failures, missed;
    struct snapshot *result;       /* set before the outcome */
    struct snapshot *last_error;   /* under the host's lock */
    struct hook_event *hook_event; /* of its last run, until it ends */
    _Atomic bool cut_short;        /* a shutdown or a reload has ended its wait */
    uint8_t missed_while_down;     /* an lsched_missed, for a fixed rate that is `recorded` */
    bool holds_immovable;
    bool stop_on_error, result_cannot_move;
    struct spinlock reason_lock; /* to replace `reason`, or to read it without having the task */
    _Atomic bool listed;         /* sched.tasks has given its handle to another state */
    _Atomic bool lost;           /* another task won its sched.any, so no interrupt is logged */
};

struct job {
    struct shareable base; /* one reference is its home's; see job_table.h */
    struct scheduler *scheduler;
    _Atomic uint8_t outcome, stage, placement, interruption;
    uint8_t kind; /* an lsched_kind */
    bool wants_handle;
    _Atomic bool ended;     /* no run is in progress or to come, and its changes are home */
    _Atomic bool collected; /* its error has been fetched */
    struct captures captures;
    _Atomic(struct state *) running_in;
    _Atomic uint64_t runs;
    struct job_options *options;
    _Atomic(struct job_extra *) extra; /* always readable, but written only after job_extra */
    struct closure_template
        *closure_template; /* if its function is kept as that and the values in `tail` */

    struct state *home;
    lsched_id id;
    struct text *name;
    _Atomic(struct watcher *) watchers; /* under the host's lock */
    _Atomic int8_t pauses; /* pauses minus resumes, which two threads may record in any order */
    uint8_t tail_words;

    /* Fixed before the core has the job, so any thread may read them. */
    bool born_in_job : 1;
    bool recorded : 1; /* it has a name, and the command has --state */
    uint8_t asked_home : 2;
    uint8_t : 0;

    /* The home's alone. */
    bool crossed : 1;           /* another state may have its handle */
    bool has_handle : 1;        /* in its job table */
    bool remembered : 1;        /* shareable_push may find its handle */
    bool awaited_at_home : 1;   /* a wait there holds a reference to it */
    bool borrows : 1;           /* it holds no reference to its scheduler; see job_own */
    bool dispatching : 1;       /* it has been placed, and is yet to be sent */
    bool alone : 1;             /* it shares no changing capture with another job */
    bool stays_for_one_run : 1; /* since moving it would not have paid */
    uint32_t slot;

    /* Its template's values, and then any extra that it began with. Once it has ended, the first
     * word links it into its job table's list. */
    struct job *tail[];
};

extern const struct shareable_type JOB_TYPE;
void job_destroy(struct shareable *object);

/* Returns a job with no name and one reference, which the caller must hand on before anything else
 * can raise. It borrows its scheduler. */
struct job *job_new(lua_State *L, struct arena *arena, struct state *home,
                    struct scheduler *scheduler, size_t values_size, bool with_extra);

/* Makes the job hold a reference to its scheduler. It can do without one while it is in its job
 * table, if its scheduler is the default one. */
void job_own(struct job *job);

/* Every job reads this one until it has an extra of its own. */
extern const struct job_extra NO_EXTRA;

static inline bool job_has_extra(const struct job *job) {
    return job->extra != &NO_EXTRA;
}

static inline uint32_t job_attempt(const struct job *job) {
    return job->options ? job->options->retry.attempt : 1;
}

static inline bool job_has_timeout(const struct job *job) {
    return job->options && job->options->timeout.limit;
}

static inline __attribute__((always_inline)) void job_prefetch(const struct job *job) {
    __builtin_prefetch(&job->base, 1);
    __builtin_prefetch(&job->runs, 1);
    __builtin_prefetch(job->tail, 1);
}

/* Any thread: the job's own extra, made if need be. NULL if out of memory. */
struct job_extra *job_try_extra(struct job *job);

/* As job_try_extra, but raises if out of memory. */
struct job_extra *job_extra(lua_State *L, struct job *job);

/* Gives the job to the core. */
enum lsched_status job_schedule(struct job *job, const struct lsched_task *task);

/* Records that the job's error has been fetched, so that it no longer makes sched.run fail. */
void job_collect(struct job *job);

/* Gives the job its first and only outcome. False if it had one. Any thread. */
bool job_decide(struct job *job, enum outcome outcome);

/* Whether `get` has its answer. A cancelled job has one while its run may still go on. */
static inline bool job_has_outcome(const struct job *job) {
    return job->ended || job->outcome == OUTCOME_CANCELLED;
}

/* Takes over the caller's reference to the captures' snapshot. */
void job_set_captures(struct job *job, struct captures captures);

/* Pushes the copy that the job ran on, and returns its stack index; or 0, if it ran at home. */
int job_push_copy(lua_State *L, const struct job *job);

/* In the home's thread. `L` may be NULL. */
void captures_drop(lua_State *L, struct captures *captures);
void job_drop_captures(lua_State *L, struct job *job);

/* Jobs collected from the core, each with a reference. `incomplete` if memory ran out. */
struct job_list {
    struct job_entry {
        struct job *job;
        bool running;
    } * entries;
    size_t count, capacity;
    bool incomplete;
};

lsched_visit_fn job_list_add;
void job_list_free(struct job_list *list);

#endif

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
    struct snapshot *snapshot; /* used; NULL if there is none */
    uint32_t root;
    bool stores; /* into a proxy; see store_log.h */
};

/* What a child takes over from the run that scheduled it, for when it runs in that same state. */
struct parent_captures {
    struct captures captures;
    struct pinned_group *pinned_group;
    bool has_strings; /* its copy has a metatable of its own for them */
};

struct timeout {
    lsched_nanos limit;   /* 0 for none */
    lsched_id timer;      /* these three are under the host's lock */
    lsched_id real_timer; /* on a virtual clock, for the application's max_timeout; or 0 */
    bool fired;
    _Atomic bool stopping_async_op; /* it is interrupted, and waits for a program to end */
};

/* Most jobs do without these. */
struct job_options {
    struct retry retry;
    struct timeout timeout;
};

/* What a job needs once it has been lent. */
struct snapshot_run {
    lsched_nanos due;        /* of the run that the copy is for */
    _Atomic bool has_stored; /* that run's log of stores is on its way home */
};

/* The part of a job that a plain one-shot never needs. What every run reads comes first. */
struct job_extra {
    struct trigger *trigger; /* NULL if it has a delay and a period */
    uint64_t times;          /* 0 for no limit */
    const void *warm[2];     /* what its first run touched first; only ever prefetched */
    uint64_t copy_epoch; /* its home's epoch when it was lent, if it only reads its copy; or 0 */
    uint32_t turns;      /* the same for the jobs that a capture makes it take turns with; or 0 */
    _Atomic bool has_on_done;

    _Atomic(struct pinned_group *) pinned_group;
    struct activation *activation;          /* while a run is suspended */
    struct parent_captures parent_captures; /* zeroed unless its parent ran on a copy */
    struct snapshot_run snapshot_run;

    lsched_nanos period;
    uint64_t identity; /* what a reload knows a repeating task by, if it came after loading; or 0 */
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
    _Atomic bool listed;         /* in another state, which got its handle unknown to its home */
    _Atomic bool lost;           /* to another task in sched.any, so its interruption is no news */
};

struct job {
    struct shareable base; /* one reference is its home's; see job_table.h */
    struct scheduler *scheduler;
    _Atomic uint8_t outcome, stage, placement, interruption;
    uint8_t kind; /* an lsched_kind */
    bool wants_handle;
    _Atomic bool ended; /* no run is in progress or to come, and its changes are home */
    _Atomic bool collected;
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
    _Atomic int8_t pauses; /* less resumes; a count, because two threads may race to record them */
    uint8_t tail_words;

    /* Fixed before the core has the job, so any thread may read them. */
    bool born_in_job : 1;
    bool recorded : 1; /* it has a name, and the command has --state */
    uint8_t asked_home : 2;
    uint8_t : 0;

    /* The home's alone. */
    bool crossed : 1;
    bool has_handle : 1;             /* in its job table */
    bool remembered : 1;             /* shareable_push may find its handle */
    bool borrows : 1;                /* its scheduler is not counted; see job_own */
    bool dispatching : 1, alone : 1; /* see batch.c */
    bool stays_for_one_run : 1;      /* since moving it would not have paid */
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

/* Makes it count its scheduler. It need not while it has a slot, if that is the default one. */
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

/* Any thread: the job's own extra, made if need be. For want of memory the first returns NULL, and
 * the second raises. */
struct job_extra *job_try_extra(struct job *job);
struct job_extra *job_extra(lua_State *L, struct job *job);

/* Gives the job to the core. */
enum lsched_status job_schedule(struct job *job, const struct lsched_task *task);

/* Somebody has taken note of the job's failure. */
void job_collect(struct job *job);

/* Gives the job its first and only outcome. False if it had one. Any thread. */
bool job_decide(struct job *job, enum outcome outcome);

/* Whether `get` has its answer. A cancelled job has one while its run may still go on. */
static inline bool job_has_outcome(const struct job *job) {
    return job->ended || job->outcome == OUTCOME_CANCELLED;
}

/* Takes over a use of their snapshot. */
void job_set_captures(struct job *job, struct captures captures);

/* Pushes the copy that the job ran on, and returns its stack index; or 0, if it ran at home. */
int job_push_copy(lua_State *L, const struct job *job);

/* In the home's thread. `L` may be NULL. */
void captures_drop(lua_State *L, struct captures *captures);
void job_drop_captures(lua_State *L, struct job *job);

/* Jobs collected from the core, each with a reference. Short if memory ran out. */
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

/* A trigger says when its task runs, in place of a delay and a period: by a calendar, or whenever
 * a queue has a job. The task's function calls trigger_begin when it is ready to run, and
 * trigger_end afterwards; the pool tells the trigger of everything else.
 *
 * Any thread may call these. A trigger's own functions are called with no lock held. */
#ifndef CORE_POOL_TRIGGER_H
#define CORE_POOL_TRIGGER_H

#include "core/lsched.h"

#include <stdatomic.h>

enum trigger_verdict {
    TRIGGER_RUN,
    TRIGGER_WAIT,    /* the task has a new deadline */
    TRIGGER_EXPIRED, /* its only run was missed */
    TRIGGER_SPENT,   /* it has had all its runs */
};

enum trigger_change { TRIGGER_RESUMED, TRIGGER_RESCHEDULED, TRIGGER_CLOCK_SET };

/* What does not apply is zero. Pointers last as long as the trigger. */
struct trigger_description {
    const char *kind;
    const struct cron_schedule *calendar;
    uint64_t schedule_hash; /* equal for equal times, however they were written */
    bool has_next;
    int64_t next_time; /* in microseconds since the epoch */
    lsched_nanos next_due;
};

/* How far a trigger has got, in its own terms. */
struct trigger_progress {
    int64_t words[6];
};

struct trigger {
    const struct trigger_type *type;
    _Atomic uint32_t references;
    lsched *pool;
    _Atomic lsched_id id; /* these two are its task's, once that is scheduled */
    void *data;

    /* The stored job that the current run is for, if it is for one. Set by `begin`. */
    struct trigger_item {
        int64_t id;
        uint32_t attempt, attempts; /* in place of the task's own */
        bool is_snoozed;            /* the run has ended itself, and has not failed */
    } item;
};

struct trigger_type {
    enum trigger_verdict (*begin)(struct trigger *trigger, const struct lsched_run *run);
    /* Sets the next deadline, or `run->last`. It may take a retry over, and change the outcome. */
    void (*end)(struct trigger *trigger, struct lsched_run *run, const char *error, size_t length);
    void (*describe)(struct trigger *trigger, struct trigger_description *description);
    void (*destroy)(struct trigger *trigger);

    /* The rest are optional. Without `change`, the task is steered like any other. */
    void (*change)(struct trigger *trigger, enum trigger_change change, lsched_nanos instant);
    /* Between runs, to carry a task over to another that takes its place. */
    void (*save)(struct trigger *trigger, struct trigger_progress *progress);
    void (*restore)(struct trigger *trigger, const struct trigger_progress *progress);
    /* The task has ended, perhaps between `begin` and `end`. */
    void (*close)(struct trigger *trigger);
};

/* These two accept NULL. */
static inline struct trigger *trigger_retain(struct trigger *trigger) {
    if (trigger) trigger->references++;
    return trigger;
}

static inline void trigger_release(struct trigger *trigger) {
    if (trigger && --trigger->references == 0) trigger->type->destroy(trigger);
}

static inline struct trigger_description trigger_describe(struct trigger *trigger) {
    struct trigger_description description = {0};
    if (trigger) trigger->type->describe(trigger, &description);
    return description;
}

/* Accepts NULL. `instant` is for TRIGGER_RESCHEDULED. */
static inline void trigger_notify(struct trigger *trigger, enum trigger_change change,
                                  lsched_nanos instant) {
    if (trigger && trigger->type->change) trigger->type->change(trigger, change, instant);
}

/* What only the library adds to a task. Either may be NULL. The trigger must outlast both
 * task_schedule and the task's release. */
struct task_links {
    struct trigger *trigger; /* the task's kind is then LSCHED_ONCE or LSCHED_RECURRING */
    /* Hears of runs that are dropped or folded, with the task's data and under its lock. */
    void (*count_missed)(void *data, uint64_t runs);
};

/* As lsched_schedule. Only callback.c gives a task a `timeout`, which marks its data as its own. */
enum lsched_status task_schedule(lsched *pool, const struct lsched_task *task,
                                 struct task_links links, lsched_id *id);

/* Unless this returns TRIGGER_RUN, it has set the run's outcome, and the function must return. */
enum trigger_verdict trigger_begin(struct trigger *trigger, struct lsched_run *run);

/* `error` is NULL unless the run failed. */
void trigger_end(struct trigger *trigger, struct lsched_run *run, const char *error, size_t length);

/* Tells every trigger in the pool that the wall clock has been set. */
void triggers_notice_clock(lsched *pool);

/* ---- For the trigger itself, which may hold its own lock, as these never end the task ---- */

/* Sets the task's next deadline. False if the task is paused or has ended. */
bool trigger_set_due(struct trigger *trigger, lsched_nanos instant);
void trigger_count_missed(struct trigger *trigger, uint64_t runs);

#endif

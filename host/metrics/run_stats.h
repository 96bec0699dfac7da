/* What is counted of one scheduler's runs: a set of counters for each of its threads, and the
 * statistics of each task that has run. Those are written by whoever runs the task, and read by
 * anyone. Short of memory, a run goes unrecorded. */
#ifndef HOST_METRICS_RUN_STATS_H
#define HOST_METRICS_RUN_STATS_H

#include "core/pool/task.h"
#include "host/job/host.h"
#include "host/job/observer.h"
#include "host/job/scheduler.h"
#include "host/metrics/counters.h"

enum { RECENT_RUNS = 24, NOT_RUNNING = -1 };

/* A run in one word, so that no reader sees half of it. */
typedef uint64_t packed_run;

/* Only for a task that may run again. The slot's next task reuses the memory. */
struct recent_runs {
    _Atomic packed_run runs[RECENT_RUNS]; /* a ring */
    char *error;                          /* the last error; under the lock in run_stats */
    lsched_nanos failed_at;               /* that error's time; under the same lock */
};

struct task_stats {
    _Atomic lsched_id id;
    _Atomic lsched_nanos began; /* the run in progress, or NOT_RUNNING */
    _Atomic(struct recent_runs *) recent;
    _Atomic uint16_t recorded; /* runs in the ring; it wraps from twice RECENT_RUNS to once */
    uint16_t name;             /* its number in metric_names.h, once a run is recorded */
    _Atomic bool failing;      /* its last run failed */
    _Atomic bool printed;      /* the run in progress has printed */
    bool has_error;            /* spares each run a look at `recent` */
};

/* A task's statistics are found by its slot, in chunks that double in size and never move. */
enum { CHUNKS = TASK_INDEX_BITS };

/* Hears of each run that fails or is interrupted. `ended` if that ended the task. */
typedef void failure_fn(const struct text *name, const char *error, size_t length, bool ended);

/* Hears of the end of each run that has printed or has not succeeded. */
typedef void keep_run_fn(const struct run_event *event, epoch_micros started,
                         lsched_nanos duration);

struct run_stats {
    struct run_listener listener;
    struct scheduler *scheduler;
    _Atomic epoch_micros origin; /* when the scheduler's clock read 0 */
    struct metric_names *names;
    failure_fn *on_failure; /* or NULL */
    keep_run_fn *keep_run;  /* or NULL; set before the scheduler has a task */
    _Atomic(struct task_stats *) chunks[CHUNKS];
    _Atomic(struct counters *) counters[1 + LSCHED_MAX_WORKERS]; /* home's, then the workers' */
    pthread_mutex_t lock;

    /* These belong to script_stats. */
    struct run_stats *next;
    unsigned number;
    bool is_default; /* its scheduler is the first of its host, and the last to go */
};

static inline enum reload_state run_stats_reload_state(const struct run_stats *run_stats) {
    return run_stats->scheduler->host->reload_state;
}

/* Records the scheduler's runs from now on. NULL if out of memory. */
struct run_stats *run_stats_new(struct scheduler *scheduler, struct metric_names *names,
                                failure_fn *on_failure);
void run_stats_free(struct run_stats *run_stats);

/* The observer's `inherit`: a reloaded task takes over its recent runs and last error. */
void run_stats_inherit(const struct job *successor, const struct job *old);

/* The observer's `missed`: counts dropped or folded runs under the task's name. */
void run_stats_count_missed(const struct job *job, uint64_t runs);

/* On the thread of the job's run in progress, which has printed or logged something. True if
 * `keep_run` will hear of its end. */
bool run_stats_note_output(const struct job *job, epoch_micros *started);

/* The wall time of an instant on the scheduler's clock. It changes only if the clock is set. */
epoch_micros run_stats_time(struct run_stats *run_stats, lsched_nanos instant);

/* NULL if the task has not begun a run. */
struct task_stats *run_stats_find(struct run_stats *run_stats, lsched_id id);

struct past_run {
    epoch_micros started;
    int64_t duration; /* in microseconds */
    bool failed;
    bool kept; /* it went to `keep_run` */
};

/* A copy of a task's recent runs. */
struct past_runs {
    struct past_run runs[RECENT_RUNS]; /* the oldest first */
    unsigned run_count;
    char *error;            /* the last, or NULL; the caller frees it */
    lsched_nanos failed_at; /* since the epoch */
};

struct past_runs run_stats_recall(struct run_stats *run_stats, lsched_id id);

/* In microseconds; 0 if it has had no run. Takes no lock. */
int64_t run_stats_last_duration(struct run_stats *run_stats, lsched_id id);

/* Adds every thread's counts to `sum`, whose instants count from the epoch. */
void run_stats_sum(struct run_stats *run_stats, struct counters *sum);

#endif

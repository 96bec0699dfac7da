/* The record of one scheduler's runs: a tally for each of its threads, and a trace for each task
 * that has run. A trace is written by whoever runs its task, and read by anyone. Short of memory,
 * a run goes unrecorded. */
#ifndef HOST_STATUS_RUN_STATS_H
#define HOST_STATUS_RUN_STATS_H

#include "core/pool/task.h"
#include "host/command/status/recent_failures.h"
#include "host/job/host.h"
#include "host/job/observer.h"
#include "host/job/scheduler.h"

enum { RECENT_RUNS = 24, NOT_RUNNING = -1 };

struct past_run {
    uint32_t started; /* in seconds, on the scheduler's clock */
    float seconds;    /* with the sign bit set if it failed */
};

/* Only for a task that may run again. It stays with the trace for the slot's next task. */
struct history {
    _Atomic struct past_run runs[RECENT_RUNS]; /* a ring */
    char *error;                               /* these two are under the ledger's lock */
    lsched_nanos failed_at;
};

struct trace {
    _Atomic lsched_id id;
    _Atomic lsched_nanos began; /* the run in progress, or NOT_RUNNING */
    _Atomic(struct history *) history;
    uint64_t missed;           /* its job's, when a run last ended */
    _Atomic uint32_t recorded; /* runs in the history; once that is full, RECENT_RUNS more than the
                                  place of the oldest */
    uint16_t name;             /* its number in the journal, once a run is recorded */
    _Atomic bool failing;      /* its last run failed */
    bool has_error;            /* spares the runner a look at the history */
};

/* Traces are found by the task's slot, in chunks that double in size and never move. */
enum { FIRST_CHUNK = 64, CHUNKS = TASK_INDEX_BITS };

struct ledger {
    struct run_listener listener;
    struct scheduler *scheduler;
    struct journal *journal;
    _Atomic(struct trace *) chunks[CHUNKS];
    _Atomic(struct tally *) tallies[1 + LSCHED_MAX_WORKERS]; /* home's, then the workers' */
    pthread_mutex_t lock;

    /* The monitor's. */
    struct monitor *monitor;
    struct ledger *next;
    unsigned number;
    bool is_default; /* its scheduler is the first of its host, and the last to go */
};

static inline enum standing ledger_standing(const struct ledger *ledger) {
    return ledger->scheduler->host->standing;
}

/* NULL if out of memory. */
struct ledger *ledger_new(struct scheduler *scheduler, struct journal *journal);
void ledger_free(struct ledger *ledger);

/* Has the scheduler's runs recorded from now on. */
void ledger_listen(struct ledger *ledger);

/* The observer's calls. */
void ledger_declared(const struct job *job);
void ledger_inherit(const struct job *heir, const struct job *old);

/* NULL if the task has not begun a run. */
struct trace *ledger_find(struct ledger *ledger, lsched_id id);

/* What a trace says of the past. */
struct recollection {
    struct past_run runs[RECENT_RUNS]; /* the oldest first */
    unsigned run_count;
    char *error;            /* the last, or NULL; the caller frees it */
    lsched_nanos failed_at; /* since the epoch */
};

struct recollection ledger_recall(struct ledger *ledger, lsched_id id);

/* Adds every thread's counts to `sum`, whose instants count from the epoch. */
void ledger_sum(struct ledger *ledger, struct tally *sum);

#endif

/* What has yet to be written to a history, in bounded memory. Holds no lock and reads no clock.
 * A run that there is no room or no memory for is counted in `losses`. */
#ifndef CORE_HISTORY_BACKLOG_H
#define CORE_HISTORY_BACKLOG_H

#include "core/history/losses.h"
#include "core/lsched.h"

#include <sys/queue.h>

enum { BACKLOG_SHARES = 1024 };

TAILQ_HEAD(run_list, backlog_run);

struct backlog {
    void *in_progress;        /* a tsearch tree of runs, by key */
    struct run_list changed;  /* the runs to write next */
    struct run_list printing; /* those in progress whose only news is output */
    void *task_tree;          /* the latest record of each task to write, by name and ordinal */
    size_t task_count;
    size_t bytes;                  /* that ended runs take up */
    size_t shares[BACKLOG_SHARES]; /* those bytes, by a hash of the task's name */
    epoch_micros last_start;
    struct losses losses;
};

/* One transaction's worth. Zeroed, it is empty. */
struct batch {
    struct task_copy *tasks;
    struct run_copy *runs;
};

/* When something happened. */
struct run_time {
    epoch_micros time;    /* on the wall clock */
    lsched_nanos instant; /* on the monotonic clock */
};

void backlog_init(struct backlog *backlog);

/* Until it ends, a run is known by `key`, which is only compared. */
void backlog_begin_run(struct backlog *backlog, const void *key, const char *task, int64_t attempt,
                       struct run_time now);

/* Ignores a key that has no run in progress. */
void backlog_add_output(struct backlog *backlog, const void *key, const char *bytes, size_t size);

/* Ignores a key that has no run in progress. `error` and `traceback` may be NULL. */
void backlog_end_run(struct backlog *backlog, const void *key, enum history_outcome outcome,
                     const char *error, const char *traceback, lsched_nanos now);

/* Ends every run in progress as interrupted. */
void backlog_interrupt_runs(struct backlog *backlog, const char *error, lsched_nanos now);

/* Takes the place of any earlier record of that task. False if out of memory. */
bool backlog_save_task(struct backlog *backlog, const struct task_record *task);

bool backlog_has_changes(const struct backlog *backlog);

/* Moves the output of runs in progress among the changes. */
void backlog_release_output(struct backlog *backlog);

/* Removes the oldest changes. */
struct batch backlog_take(struct backlog *backlog);

/* Frees a batch that will never be written, and counts its losses. */
void backlog_give_up(struct backlog *backlog, struct batch *batch);

/* Frees a batch that has been written, and leaves it empty. */
void batch_free(struct batch *batch);

#endif

/* What a history holds: the rows of its two tables, which docs/history.md describes. A time that is
 * 0 here is null there. */
#ifndef CORE_HISTORY_RECORDS_H
#define CORE_HISTORY_RECORDS_H

#include "core/calendar/civil.h"
#include "core/lsched.h"

#include <stddef.h>

enum {
    HISTORY_OUTPUT_LIMIT = 64 * 1024,
    HISTORY_ERROR_LIMIT = 64 * 1024,
    HISTORY_NAME_SIZE = 1024
};

enum history_outcome {
    HISTORY_RUNNING,
    HISTORY_SUCCEEDED,
    HISTORY_FAILED,
    HISTORY_INTERRUPTED,
    HISTORY_CRASHED, /* its host died */
};

struct run_record {
    const char *task;
    epoch_micros started; /* no two runs have the same */
    int64_t duration;     /* in microseconds, if it has ended and did not crash */
    int64_t attempt;
    enum history_outcome outcome;
    const char *error;  /* or NULL */
    const char *output; /* any bytes: the last of the `printed` */
    size_t output_size;
    int64_t printed;
    const char *traceback; /* or NULL */
};

/* In microseconds, rounded up so that no run seems to have taken no time. */
static inline int64_t history_duration(lsched_nanos duration) {
    return (duration + LSCHED_MICROSECOND - 1) / LSCHED_MICROSECOND;
}

static inline bool run_record_has_duration(const struct run_record *run) {
    return run->outcome != HISTORY_RUNNING && run->outcome != HISTORY_CRASHED;
}

static inline const char *run_record_error(const struct run_record *run) {
    return run->outcome == HISTORY_CRASHED ? "its host died during the run" : run->error;
}

enum task_record_state {
    TASK_RECORD_PENDING,
    TASK_RECORD_FINISHED,
    TASK_RECORD_REMOVED, /* from the script */
    TASK_RECORD_ERASED,  /* to save this is to delete the row */
};

struct task_counts {
    int64_t runs, failures, missed;
};

struct task_record {
    const char *name;
    int64_t ordinal; /* among the tasks of that name, from 0 */
    const char *schedule;
    int64_t schedule_hash;
    enum task_record_state state;
    bool late; /* it was scheduled after loading */
    bool paused;
    epoch_micros due;        /* its next time by the schedule, before jitter */
    epoch_micros not_before; /* when that run starts, if something else decides */
    int64_t jitter_seed, attempt, times;
    struct task_counts counts; /* under this schedule */
    struct task_counts totals; /* under any schedule */
    epoch_micros declared;     /* when the task was first seen */
    epoch_micros succeeded;    /* when a run last succeeded */
    epoch_micros updated;      /* when the record was written */
};

/* A record that owns its strings, and is freed with free. */
struct task_copy {
    struct task_record record; /* first, so that it leads here */
    struct task_copy *next;
    char strings[];
};

struct run_copy {
    struct run_record record;
    struct run_copy *next;
    char strings[];
};

epoch_micros history_now(void);

/* For tsearch, of structs that begin with a pointer to a name. */
int history_compare_names(const void *left, const void *right);

/* By name and ordinal, for tsearch. */
int task_record_compare(const void *left, const void *right);

struct task_copy *task_record_copy(const struct task_record *record); /* NULL if out of memory */
struct run_copy *run_record_copy(const struct run_record *record);    /* NULL if out of memory */

void task_copies_free(struct task_copy *first); /* the whole list */
void run_copies_free(struct run_copy *first);   /* the whole list */

/* Users' bytes as text that every database takes: NUL and invalid UTF-8 are written as \xNN. A name
 * that does not fit ends in a hash of the whole. */
void history_encode_name(const char *bytes, size_t length, char name[HISTORY_NAME_SIZE]);

/* An error escaped as a name is, for the caller to free. One that is too long loses its middle,
 * since the cause may be at either end. NULL if `bytes` is, or if out of memory. */
char *history_encode_error(const char *bytes, size_t length);

extern const char *const HISTORY_OUTCOMES[];   /* the stored word for each, then NULL */
extern const char *const TASK_RECORD_STATES[]; /* the stored word for each, then NULL */

#endif

/* Writes a history from a thread of its own, so that no caller waits for the database. While that
 * cannot be written, a backlog waits in memory, and the log says what did not fit. Any thread. */
#ifndef CORE_HISTORY_RECORDER_H
#define CORE_HISTORY_RECORDER_H

#include "core/history/records.h"
#include "core/lsched.h"

/* Zeroed, it means 30 days and 1,000 runs. Otherwise a field that is 0 sets no limit. */
struct retention {
    lsched_nanos age; /* how long a run is kept */
    int64_t runs;     /* how many of one task's runs are kept */
};

#define RETENTION_ANY_NUMBER (INT64_MAX / 2)

/* The strings must outlast the recorder. The functions are called on its thread, with no lock. */
struct recorder_config {
    const struct db_driver *driver;
    const char *where; /* the path or the address */
    const char *label; /* for messages */
    struct retention keep;

    /* Called once, before anything is written, with what earlier hosts saved. */
    void (*on_tasks)(const struct task_copy *tasks);

    /* Called if this host turns out, too late for recorder_await to say so, to have no right to the
     * history. Nothing more is written. */
    void (*on_refused)(const char *why);

    void (*log)(bool is_error, const char *message);
};

struct recorder;

/* NULL if there is no thread, descriptor or memory. */
struct recorder *recorder_start(const struct recorder_config *config);

/* Waits a short while for the first attempt to read the tasks. Returns NULL, or why this host must
 * not use the history: another host has it, or its format is newer. */
const char *recorder_await(struct recorder *recorder);

/* A run as its host has it. Until it ends it is known by `key`, which is only compared. */
struct run_report {
    const void *key;
    const char *task;  /* any bytes */
    const char *error; /* any bytes, or NULL */
    size_t task_length, error_length;
    uint32_t attempt;
    enum history_outcome outcome; /* HISTORY_RUNNING if it has just begun */
    const char *traceback;        /* or NULL */
    size_t traceback_length;
};

/* `run` or `task` may be NULL. The task is written no later than the run. */
void recorder_write(struct recorder *recorder, const struct run_report *run,
                    const struct task_record *task);

/* Stands for all that recorder_write has been given so far. */
uint64_t recorder_mark(struct recorder *recorder);

/* False once all up to the mark is committed, and while the database cannot be written. */
bool recorder_is_writing(struct recorder *recorder, uint64_t mark);

/* Ignores a key that has no run in progress. */
void recorder_add_output(struct recorder *recorder, const void *key, const char *bytes,
                         size_t size);

/* Records the runs in progress as interrupted, and writes what it can within `grace`. Later calls
 * of any function but recorder_free do nothing. */
void recorder_stop(struct recorder *recorder, lsched_nanos grace);

/* After recorder_stop. */
void recorder_free(struct recorder *recorder);

#endif

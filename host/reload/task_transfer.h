/* Passing one task of a replaced script to its successor, the same task in the new script.
 *
 * The successor is frozen until the old task is between runs. Then the old task ends, and the
 * successor goes on from where it stood; so no run is dropped or doubled, and none overlaps. */
#ifndef HOST_RELOAD_TASK_TRANSFER_H
#define HOST_RELOAD_TASK_TRANSFER_H

#include "core/pool/task_freeze.h"
#include "host/reload/task_key.h"

enum transfer_state {
    TRANSFER_ENDED,    /* the old task had no run left, or there was none */
    TRANSFER_DEFERRED, /* it may never be made again, so it goes on until it has a successor */
    TRANSFER_RUNNING,  /* it is to be stopped, and may be in a run */
    TRANSFER_STOPPED,  /* it is between runs, and `progress` says where */
};

struct progress {
    struct turn turn;
    uint64_t runs, failures, missed, times;
    uint32_t attempt;
    bool paused;
};

struct transfer {
    struct task_key key;         /* the successor's, once it is matched */
    struct job *old, *successor; /* each is NULL or has a reference */
    uint32_t declared_as;        /* the successor's number, from 1; 0 if it came after loading */
    enum transfer_state state;
    bool matched;     /* the new script has the task, even if that has ended and has no job */
    bool shares_name; /* with another task of the old script */
    bool retimed;     /* the successor has another schedule, and keeps to that */
    bool revived;     /* the successor runs even if the old task has no run left */
    bool new_code;    /* the successor has no name, and is not the same task */
    bool paused;      /* an earlier successor was paused, and was then replaced too */
    struct progress progress;
};

/* For an old task, whose job is NULL if it has ended. */
struct transfer transfer_of(struct task_key key, struct job *job);

/* For an old one-shot that no new task can match. */
struct transfer transfer_to_nothing(struct job *job);

/* Puts the next task of a chain in the place of the old one, which is running. */
void transfer_follow_chain(struct transfer *transfer, struct job *next);

/* For a task that succeeds none. */
struct transfer transfer_from_nothing(struct task_key key, struct job *job);

/* As job_schedule, but the job starts no run before transfer_thaw or transfer_complete. */
enum lsched_status transfer_schedule_frozen(struct job *job, struct lsched_task task);

/* Lets a frozen job run at its own time. */
void transfer_thaw(struct job *job);

/* Keeps the old task from starting another run, and notes its progress if it is not in one. */
void transfer_freeze(struct transfer *transfer);

/* Unless the old task is still running: ends it and, if `may_start`, lets any successor go on. */
void transfer_complete(struct transfer *transfer, bool may_start);

/* Lets a frozen job start that succeeds no task of this process: from its record, if it has one. */
void transfer_start(struct job *job, struct task_key key);

/* Gives up the references to that host's jobs. */
void transfer_forget(struct transfer *transfer, const struct host *host);

#endif

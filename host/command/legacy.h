/* What one task of a replaced script leaves to its heir, the same task in the new script.
 *
 * The heir is held until the old task is between runs. Then the old task ends, and the heir goes on
 * from where it stood; so no run is dropped or doubled, and none overlaps another. */
#ifndef COMMAND_LEGACY_H
#define COMMAND_LEGACY_H

#include "calendar/appointment.h"
#include "command/manifest.h"
#include "task_freeze.h"

enum legacy_state {
    LEGACY_LINGERING, /* the old task may never be made again, so it goes on until it has an heir */
    LEGACY_RUNNING,   /* the old task is to be stopped, and may be in a run */
    LEGACY_STOPPED,   /* between runs, and `progress` says where */
    LEGACY_ENDED,     /* it had no run left */
    LEGACY_SPENT,
};

struct progress {
    struct turn turn;
    struct bookmark bookmark; /* if it is on the calendar */
    uint64_t runs, failures, times;
    uint32_t attempt;
};

struct legacy {
    struct task_mark mark;
    struct job *old, *heir; /* each is NULL or has a reference */
    enum legacy_state state;
    bool matched;    /* the new script has the task, even if that has ended and `heir` is NULL */
    bool new_timing; /* the heir has another schedule, and keeps to that */
    bool final;      /* if the old task has no run left, nor has the heir */
    bool owed;       /* the old task stands in for an heir that was passed over before it ran */
    bool late;       /* a latecomer's; it is owed if the retiring script cancels it */
    bool paused;
    bool watched; /* it is on the list of those that are running */
    struct progress progress;
};

/* As lsched_schedule, but the job starts no run before heir_release. */
enum lsched_status heir_schedule(struct job *job, struct lsched_task task);
void heir_release(struct job *job);

bool legacy_is_owed(const struct legacy *legacy);

/* Keeps the old task from starting another run, and notes its progress if it is not in one. */
void legacy_hold(struct legacy *legacy);

/* After legacy_hold. Unless the old task is still running: ends it, and lets any heir go on. */
void legacy_settle(struct legacy *legacy);

/* Gives up the references to that host's jobs, or with NULL to all. */
void legacy_forget(struct legacy *legacy, const struct host *host);

#endif

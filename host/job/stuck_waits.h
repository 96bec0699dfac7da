/* Waits for a channel or a descriptor, which may never end by themselves.
 *
 * Once its scheduler is stopping, a run is interrupted:
 *  - when every task waits for a channel, a new connection or another task;
 *  - or when it has waited for a descriptor for the grace period.
 * If the whole host is stopping, as at a signal or a reload, the grace period also limits a wait
 * for a channel, and a wait for a new connection ends at once.
 * While a scheduler is running, a deadlock on channels is only reported. */
#ifndef HOST_JOB_STUCK_WAITS_H
#define HOST_JOB_STUCK_WAITS_H

#include "core/io/readiness.h"
#include "host/job/host.h"

struct wait;

/* Any thread: the scheduler has begun to stop. */
void stuck_waits_stop(struct scheduler *scheduler);

/* Any thread: the whole host has begun to stop. */
void stuck_waits_stop_host(struct host *host);

/* Any thread: some code has stopped running. It may have closed a descriptor that a job waits for,
 * or left every task waiting. */
static inline void stuck_waits_note_activity(struct host *host) {
    if (host->deadlock.is_quiet && atomic_exchange(&host->deadlock.is_quiet, false))
        vm_wake(&host->root->vm);
    struct readiness *readiness = host->readiness;
    if (readiness) readiness_find_closed(readiness);
}

/* In such a wait, each time that it wakes: sets its `give_up_at`, or interrupts its run. */
void stuck_waits_check(struct wait *wait);

/* In the script's outermost wait, when home has nothing to do. Returns when to call again. Sets
 * `is_deadlocked` if that wait should raise. */
lsched_nanos stuck_waits_find_deadlock(struct wait *wait);

#endif

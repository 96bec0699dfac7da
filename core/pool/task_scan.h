/* A look at every task that is quick enough for millions, and holds no lock for long. */
#ifndef CORE_POOL_TASK_SCAN_H
#define CORE_POOL_TASK_SCAN_H

#include "core/pool/task.h"

enum { TASK_SCAN_BATCH = 64 };

struct task_view {
    lsched_id id;
    void *data;
    lsched_nanos due;       /* if it waits; LSCHED_NEVER while it is paused */
    lsched_nanos resume_at; /* if it is suspended */
    enum task_state state;
    bool paused;
};

/* The tasks cannot end during the call, which must be brief and must not call the scheduler. */
typedef void task_scan_fn(void *context, const struct task_view *seen, unsigned count);

/* Shows `visit` up to TASK_SCAN_BATCH more tasks. Stepping a cursor from 0 until this is false
 * shows each task once, chores apart; one that begins or ends meanwhile may be left out. */
bool task_scan_step(lsched *pool, uint32_t *cursor, task_scan_fn *visit, void *context);

/* How many tasks have not been released, chores included. */
uint64_t task_scan_count(lsched *pool);

/* Shows `visit` that one task, unless it has ended. */
void task_scan_one(lsched *pool, lsched_id id, task_scan_fn *visit, void *context);

#endif

/* How a thread picks a due task and runs it. */
#ifndef CORE_POOL_WORKER_STEP_H
#define CORE_POOL_WORKER_STEP_H

#include "core/pool/pool.h"

/* On the worker's own thread: runs tasks until none is due that it should take. */
void worker_run_due_tasks(struct worker *worker);

#endif

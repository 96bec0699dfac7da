/* How a thread picks a due task and runs it. */
#ifndef CORE_POOL_WORKER_STEP_H
#define CORE_POOL_WORKER_STEP_H

#include "core/pool/pool.h"

/* Runs one due task on the worker's own thread. False if there is none that it should take. */
bool worker_step(struct worker *worker);

#endif

/* How a thread picks a due task and runs it. */
#ifndef LSCHED_WORKER_H
#define LSCHED_WORKER_H

#include "pool.h"

/* Runs one due task on the worker's own thread. False if there is none that it should take. */
bool worker_step(struct worker *worker);

#endif

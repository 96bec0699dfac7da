/* The life of a worker's Lua state. It opens with the first job that needs it. */
#ifndef HOST_JOB_WORKER_H
#define HOST_JOB_WORKER_H

#include "host/job/state.h"

/* On the worker's thread. worker_open returns NULL, having logged why, if it fails. */
void worker_start(struct scheduler *scheduler, int number);
struct state *worker_open(struct scheduler *scheduler, int number);
void worker_stop(struct scheduler *scheduler, int number);

/* For a state that no thread is using and whose jobs have all ended. */
void worker_close(struct state *state);

#endif

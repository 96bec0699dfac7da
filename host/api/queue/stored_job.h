/* What a handler is called with: its data, and the `job` with its methods. */
#ifndef HOST_QUEUE_STORED_JOB_H
#define HOST_QUEUE_STORED_JOB_H

#include "host/api/queue/lua_queue.h"

/* Pushes the function of the handler's tasks. `handler` and `on_dead` are stack indexes, and
 * `on_dead` may be 0. */
void stored_job_push_function(lua_State *L, struct lua_queue *queue, bool keeps_results,
                              int handler, int on_dead);

#endif

/* Waiting for one asynchronous operation; see wait.h. */
#ifndef HOST_JOB_ASYNC_OP_H
#define HOST_JOB_ASYNC_OP_H

#include "host/job/wait.h"

/* Pushes a zeroed operation, which is closed with the calling C function. It has one user value. */
void *async_op_new(lua_State *L, const struct async_op_type *type);

/* Starts it, and waits. Must be the calling C function's return expression. */
int async_op_await(lua_State *L, struct async_op *op, struct scheduler *scheduler);

/* Any thread. */
void async_op_complete(void *op);

/* Any thread. Ends the wait before the operation is done, with no interrupt raised. The waiter
 * handles the results so far, and calls async_op_await again. */
void async_op_progress(void *op);

#endif

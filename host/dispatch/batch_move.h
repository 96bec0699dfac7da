/* Sending the jobs of a batch to their places, within the budget. */
#ifndef HOST_DISPATCH_BATCH_MOVE_H
#define HOST_DISPATCH_BATCH_MOVE_H

#include "host/dispatch/batch.h"

/* Decides, sends each job to its place, and pays for the time since `start` from the budget. False
 * if they all wait at home as before: their captures are more than the budget can pay for, or they
 * are a flood of jobs that store and may be quick.
 * `source` is as in a plan_request. May leave more on the stack. */
bool batch_move(lua_State *L, struct batch *batch, int source, enum stage stage,
                lsched_nanos start);

#endif

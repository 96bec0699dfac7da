/* Fire times as the command shows them. */
#ifndef COMMAND_NEXT_H
#define COMMAND_NEXT_H

#include "command/usage.h"
#include "runtime/job.h"

/* `sched next`. Pushes whether it succeeded, and sets the invocation's `misused`. */
int next_print(lua_State *L, struct invocation *invocation);

/* Pushes a calendar job's first starts, and its zone, as one line. */
void next_push_starts(lua_State *L, struct job *job);

#endif

/* --control and --listen. Each is served by a thread of its own that makes no Lua call, so it
 * answers whatever the script and the workers are doing. */
#ifndef HOST_STATUS_STATUS_H
#define HOST_STATUS_STATUS_H

#include "host/command/arguments.h"

/* Once, before the first host: starts what the invocation asks for, and sets its `observer`. False
 * if that fails, which it has then reported. */
bool status_start(struct invocation *invocation);

/* Stops whatever has started. */
void status_stop(void);

#endif

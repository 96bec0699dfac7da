/* `sched status`, `pause`, `resume`, `trigger` and `cancel`: the other end of the control socket.
 */
#ifndef HOST_STATUS_CLIENT_H
#define HOST_STATUS_CLIENT_H

#include "host/command/arguments.h"

enum exit_status client_run(const struct invocation *invocation);

#endif

/* `sched status`, `pause`, `resume`, `trigger` and `cancel`: the other end of the control socket.
 */
#ifndef STATUS_CLIENT_H
#define STATUS_CLIENT_H

#include "command/usage.h"

enum exit_status client_run(const struct invocation *invocation);

#endif

/* Serves the control socket on a thread of its own. A client sends one line, and gets one reply and
 * the end of the stream. No client can make another wait for it. */
#ifndef HOST_STATUS_CONTROL_SOCKET_H
#define HOST_STATUS_CONTROL_SOCKET_H

#include "host/command/status/monitor.h"

struct control;

/* The caller keeps `listener`, which must not block. NULL if the thread cannot start. */
struct control *control_socket_start(int listener, struct monitor *monitor);
void control_socket_stop(struct control *control);

#endif

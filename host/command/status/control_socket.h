/* Serves the control socket on a thread of its own. A client sends one line, and gets one reply and
 * the end of the stream. No client can make another wait for it. */
#ifndef HOST_STATUS_CONTROL_SOCKET_H
#define HOST_STATUS_CONTROL_SOCKET_H

#include <stdbool.h>

/* Once. `listener` must not block. False if the thread cannot start. */
bool control_socket_start(int listener);

/* Does nothing unless it has started. */
void control_socket_stop(void);

#endif

/* Tells a service manager how the command is doing, by the protocol of sd_notify(3). */
#ifndef HOST_COMMAND_SYSTEMD_H
#define HOST_COMMAND_SYSTEMD_H

#include "core/lsched.h"

#include <sys/types.h>

/* Takes NOTIFY_SOCKET and the watchdog's variables out of the environment, so call it before any
 * thread starts. Without them the rest do nothing. The manager knows this process as `pid`. */
void systemd_open(pid_t pid);

/* One thread. Feeds the manager's watchdog if that is due, and returns when it next is. */
lsched_nanos systemd_watchdog(void);

/* Any thread. `status` is a line for people. */
void systemd_ready(const char *status);
void systemd_reloading(void);
void systemd_stopping(void);

#endif

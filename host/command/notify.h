/* Tells a service manager how the command is doing, by the protocol of sd_notify(3). */
#ifndef COMMAND_NOTIFY_H
#define COMMAND_NOTIFY_H

/* Takes NOTIFY_SOCKET out of the environment, so call it before any thread starts. Without that
 * variable the rest do nothing. */
void notify_open(void);

/* Any thread. `status` is a line for people. */
void notify_ready(const char *status);
void notify_reloading(void);
void notify_stopping(void);

#endif

/* The command's one monitor, and what its status says of the process. */
#ifndef HOST_STATUS_PROCESS_MONITOR_H
#define HOST_STATUS_PROCESS_MONITOR_H

#include "host/metrics/monitor.h"

extern struct monitor process_monitor;
extern const char *process_script, *process_url;    /* that of the status page, or NULL */
extern const char *process_control, *process_state; /* as a command would take them, or NULL */

/* Once, before any other thread starts. Returns the observer to give each host. */
struct observer *process_monitor_start(const char *script, const char *url);

const struct monitor *process_monitor_lock(void);
void process_monitor_unlock(void);

#endif

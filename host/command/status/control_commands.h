/* What a host does with a request from its control socket.
 *
 *     {"verb": "status", "offset": 0, "limit": 50, "search": "..."}     the report
 *     {"verb": "pause", "name": "..." or "id": "...", "all": false}     {"matched": 1, "changed":
 * 1}
 *
 * and likewise resume, trigger and cancel, which also takes "interrupt". If a name is ambiguous,
 * nothing changes and the reply lists some of the "tasks". Any reply may be an {"error": "..."}. */
#ifndef HOST_STATUS_CONTROL_COMMANDS_H
#define HOST_STATUS_CONTROL_COMMANDS_H

#include "host/command/status/monitor.h"

/* A string to free, or NULL if out of memory. */
char *control_commands_run(struct monitor *monitor, const char *request, size_t length);

#endif

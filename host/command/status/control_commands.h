/* What a host does with a request from its control socket.
 *
 *     {"verb": "status", "offset": 0, "limit": 50, "search": "..."}
 *     {"verb": "pause", "name": "..." or "id": "...", "all": false}
 *
 * The reply to the first is the report. To the second it counts the tasks: "matched", "changed",
 * "already" and "running". Resume, trigger and cancel, which also takes "interrupt", are like
 * pause. If a name is ambiguous, nothing changes and the reply lists some of the "tasks". Any reply
 * may be an {"error": "..."}. */
#ifndef HOST_STATUS_CONTROL_COMMANDS_H
#define HOST_STATUS_CONTROL_COMMANDS_H

#include <stddef.h>

/* A string to free, or NULL if out of memory. */
char *control_commands_run(const char *request, size_t length);

#endif

/* What a host does with a request from its control socket.
 *
 *     {"verb": "status", "offset": 0, "limit": 50, "search": "..."}
 *     {"verb": "pause", "name": "..." or "id": "...", "all": false}
 *
 * The reply to a status is the report. The reply to a pause counts the tasks: "matched", "changed",
 * "already" and "running". Resume, trigger and cancel, which also takes "interrupt", are like
 * pause. If a name is ambiguous, nothing changes and the reply lists some of the "tasks". Any reply
 * may be an {"error": "..."}.
 *
 * A trigger with "wait": true, a trigger of stored jobs, and {"verb": "reload"} get their reply
 * from control_waits.h. */
#ifndef HOST_STATUS_CONTROL_COMMANDS_H
#define HOST_STATUS_CONTROL_COMMANDS_H

#include <stddef.h>

/* The reply, a string to free. NULL if it will come later, or if out of memory. */
char *control_commands_run(const char *request, size_t length, int connection);

#endif

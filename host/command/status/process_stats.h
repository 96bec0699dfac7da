/* The command's one script_stats, and what its status says of the process. */
#ifndef HOST_STATUS_PROCESS_STATS_H
#define HOST_STATUS_PROCESS_STATS_H

#include "host/metrics/script_stats.h"

extern struct script_stats process_stats;
extern const char *process_script;  /* its path, or "-e" */
extern const char *process_url;     /* of the status page, or NULL */
extern const char *process_control; /* the socket's absolute path, or NULL */
extern const char *process_state;   /* --state without its password, or NULL */

/* Once, before any other thread starts. Returns the observer to give each host. */
struct observer *process_stats_start(const char *script, const char *url);

/* Takes the lock of process_stats, and returns them. */
const struct script_stats *process_stats_lock(void);
void process_stats_unlock(void);

#endif

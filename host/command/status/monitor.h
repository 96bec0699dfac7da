/* The observer of every host in the process. It knows the live schedulers and keeps the counts of
 * those that are gone, so a reload resets nothing. */
#ifndef HOST_STATUS_MONITOR_H
#define HOST_STATUS_MONITOR_H

#include "host/command/status/run_stats.h"

struct monitor {
    const char *script;
    const char *url;             /* of the status page, or NULL */
    lsched_nanos started;        /* since the epoch */
    struct run_stats *run_stats; /* one for each scheduler, the oldest first */
    char *reload_error;          /* an excerpt; NULL unless the last reload failed */
    lsched_nanos reloaded;       /* when that was, since the epoch */
};

/* Sums over the schedulers. */
struct totals {
    struct counters counters;
    struct lsched_stats stats; /* of the lateness quantiles, the worst */
    int worker_limit;
};

/* Once, before any thread asks for the monitor. Returns the observer to give each host. */
struct observer *monitor_start(const char *script, const char *url);

/* `error` is NULL if the reload succeeded. */
void monitor_note_reload(const char *error);

/* While the monitor is locked no scheduler is destroyed. Runs never wait for it. */
const struct monitor *monitor_lock(void);
void monitor_unlock(void);

/* These need the lock. The state is "starting", "running" or "stopping". */
void monitor_sum(struct totals *totals);
const char *monitor_state(void);

#endif

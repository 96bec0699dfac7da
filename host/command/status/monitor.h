/* The observer of every host in the process. It knows the live schedulers and keeps the counts of
 * those that are gone, so a reload resets nothing. */
#ifndef HOST_STATUS_MONITOR_H
#define HOST_STATUS_MONITOR_H

#include "host/command/status/run_stats.h"

struct monitor {
    struct observer observer;
    struct recent_failures recent_failures;
    const char *script;
    const char *url;      /* of the status page, or NULL */
    lsched_nanos started; /* since the epoch */

    /* While it is held no scheduler is destroyed. Runs never take it. */
    pthread_mutex_t lock;
    struct run_stats *run_stats; /* the oldest first */
    unsigned opened;
    struct counters closed;
    struct lsched_stats closed_stats; /* only the counters */
    char *reload_error;               /* an excerpt; NULL unless the last reload failed */
    lsched_nanos reloaded;            /* when that was, since the epoch */
};

/* Sums over the schedulers. */
struct totals {
    struct counters counters;
    struct lsched_stats stats; /* of the lateness quantiles, the worst */
    int worker_limit;
};

/* NULL if out of memory. */
struct monitor *monitor_new(const char *script);

/* Does nothing if a host was left open, for the sake of a run that would not stop. */
void monitor_free(struct monitor *monitor);

/* `error` is NULL if the reload succeeded. */
void monitor_note_reload(struct monitor *monitor, const char *error);

/* These need the lock. The state is "starting", "running" or "stopping". */
void monitor_sum(struct monitor *monitor, struct totals *totals);
bool monitor_is_running(const struct monitor *monitor);
const char *monitor_state(const struct monitor *monitor);

#endif

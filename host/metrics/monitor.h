/* The observer of every version of one script. It knows the live schedulers and keeps the counts of
 * those that are gone, so a reload resets nothing. */
#ifndef HOST_METRICS_MONITOR_H
#define HOST_METRICS_MONITOR_H

#include "host/metrics/run_stats.h"

/* Sums over the schedulers. */
struct totals {
    struct counters counters;
    struct lsched_stats stats; /* of the lateness quantiles, the worst */
    int worker_limit;
};

struct monitor {
    struct observer observer; /* first, so that it leads here */

    /* Optional, and set before any host opens. The first is told before a scheduler has a task. */
    void (*on_open)(struct run_stats *run_stats);
    failure_fn *on_failure;

    struct metric_names names;
    lsched_nanos started; /* since the epoch */

    /* While this is held no scheduler is destroyed. Runs never wait for it. It guards the rest. */
    pthread_mutex_t lock;
    struct run_stats *run_stats; /* one for each scheduler, the oldest first */
    unsigned opened;             /* schedulers, ever */
    struct totals closed;        /* what those that are gone had counted */
    char *reload_error;          /* an excerpt; NULL unless the last reload failed */
    lsched_nanos reloaded;       /* when that was, since the epoch */
};

/* Before any other thread can see it. Each host is then given its `observer`. */
void monitor_open(struct monitor *monitor);

/* False, and it must stay, if a host that could not be closed is still using it. */
bool monitor_close(struct monitor *monitor);

/* `error` is NULL if the reload succeeded. */
void monitor_note_reload(struct monitor *monitor, const char *error);

/* ---- These need the lock ---- */

void monitor_sum(const struct monitor *monitor, struct totals *totals);

/* "starting", "running" or "stopping". */
const char *monitor_state(const struct monitor *monitor);

/* NULL while no script is current. */
struct host *monitor_current_host(const struct monitor *monitor);

#endif

/* The statistics of every version of one script, as their observer. It knows the live schedulers
 * and keeps the counts of those that are gone, so a reload resets nothing. */
#ifndef HOST_METRICS_SCRIPT_STATS_H
#define HOST_METRICS_SCRIPT_STATS_H

#include "host/metrics/run_stats.h"

/* Sums over the schedulers. */
struct totals {
    struct counters counters;
    struct lsched_stats stats; /* of the lateness quantiles, the worst */
    int worker_limit;
};

struct script_stats {
    struct observer observer; /* first, so that it leads here */

    /* Optional, and set before any host opens: hears of a scheduler before that has a task. */
    void (*on_open)(struct run_stats *run_stats);

    /* Optional, and set before any host opens: each scheduler's `on_failure`. */
    failure_fn *on_failure;

    struct metric_names names;
    lsched_nanos started; /* since the epoch */

    /* While this is held no scheduler is destroyed. Runs never wait for it. It guards the rest. */
    pthread_mutex_t lock;
    struct run_stats *run_stats; /* one for each scheduler, the oldest first */
    unsigned opened;             /* schedulers, ever */
    struct totals closed;        /* what those that are gone had counted */
    char *reload_error;          /* an excerpt; NULL unless the last reload failed */
    lsched_nanos reloaded;       /* when the last reload ended, since the epoch */
};

/* Before any other thread can see it. Each host is then given its `observer`. */
void script_stats_open(struct script_stats *script_stats);

/* False, and it must stay, if a host that could not be closed is still using it. */
bool script_stats_close(struct script_stats *script_stats);

/* `error` is NULL if the reload succeeded. */
void script_stats_note_reload(struct script_stats *script_stats, const char *error);

/* ---- These need the lock ---- */

/* Over the live schedulers and those that are gone. */
void script_stats_sum(const struct script_stats *script_stats, struct totals *totals);

/* "starting", "running" or "stopping". */
const char *script_stats_state(const struct script_stats *script_stats);

/* NULL while no script is current. */
struct host *script_stats_current_host(const struct script_stats *script_stats);

#endif

/* The task names that label metrics. They are numbered from 0 as they are first seen, and last as
 * long as their script_stats, so a reload resets no series. Any thread may call these. */
#ifndef HOST_METRICS_METRIC_NAMES_H
#define HOST_METRICS_METRIC_NAMES_H

#include "core/history/records.h"
#include "core/lsched.h"
#include "host/base/text.h"

#include <pthread.h>

enum { MAX_METRIC_NAMES = 200, NO_METRIC_NAME = MAX_METRIC_NAMES };

struct metric_name {
    char *label;                   /* an excerpt */
    _Atomic lsched_nanos declared; /* when it was first seen, since the epoch */
    _Atomic uint64_t missed;       /* runs, which any thread may drop or fold */

    /* What earlier processes counted. */
    _Atomic uint64_t runs, failures;
    _Atomic lsched_nanos succeeded;
};

struct metric_names {
    pthread_mutex_t lock; /* for adding */
    struct metric_name list[MAX_METRIC_NAMES];
    _Atomic unsigned count; /* the entries in use, whose labels and places never change */
};

/* Adds the name if it is new. Returns its number, or NO_METRIC_NAME if there is no room for it. */
unsigned metric_names_add(struct metric_names *names, const struct text *name);

/* Adds the name if it is new, and the counts that --state has kept of its task. */
void metric_names_restore(struct metric_names *names, const struct text *task,
                          const struct task_record *record);

void metric_names_close(struct metric_names *names);

#endif

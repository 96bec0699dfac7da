/* The task names that label metrics. They are numbered from 0 as they are first seen, and last as
 * long as the process, so a reload resets no series. Any thread may call these. */
#ifndef HOST_STATUS_METRIC_NAMES_H
#define HOST_STATUS_METRIC_NAMES_H

#include "core/history/records.h"
#include "core/lsched.h"
#include "host/base/text.h"

enum { MAX_METRIC_NAMES = 200, NO_METRIC_NAME = MAX_METRIC_NAMES };

struct metric_name {
    char *label;                   /* an excerpt */
    _Atomic lsched_nanos declared; /* when it was first seen, since the epoch */
    _Atomic uint64_t missed;       /* runs, which any thread may drop or fold */

    /* What earlier processes counted. */
    _Atomic uint64_t runs, failures;
    _Atomic lsched_nanos succeeded;
};

/* Adds the name if it is new. Returns its number, or NO_METRIC_NAME if there is no room for it. */
unsigned metric_names_add(const struct text *name);

/* These two accept NO_METRIC_NAME. The first adds what --state has kept of a task. */
void metric_names_restore(unsigned number, const struct task_record *record);
void metric_names_count_missed(unsigned number, uint64_t runs);

/* The first `*count` keep their labels and places. */
const struct metric_name *metric_names_list(unsigned *count);

#endif

/* What is remembered by a task's name, and so outlives the task and a reload: the names that label
 * metrics, and the latest failures. Both are bounded. Any thread may call these. */
#ifndef HOST_STATUS_RECENT_FAILURES_H
#define HOST_STATUS_RECENT_FAILURES_H

#include "host/base/text.h"
#include "host/command/status/counters.h"

#include <pthread.h>

enum { RECENT_FAILURES_FAILURES = 50, NO_METRIC_NAME = COUNTERS_NAMES };

/* One for each name, so that a task that keeps failing cannot push the others out. */
struct failure {
    char *name, *error; /* excerpts */
    lsched_nanos time;  /* since the epoch */
    uint64_t count;
    bool final; /* it ended the task */
};

struct recent_failures {
    pthread_mutex_t lock;
    char *names[COUNTERS_NAMES]; /* the first `name_count` never change, and need no lock */
    lsched_nanos declared[COUNTERS_NAMES]; /* when each was first seen, since the epoch */
    _Atomic unsigned name_count;
    struct failure failures[RECENT_FAILURES_FAILURES]; /* the latest first */
    unsigned failure_count;
};

void recent_failures_init(struct recent_failures *recent_failures);
void recent_failures_free(struct recent_failures *recent_failures);

/* The name's place in `names`, or NO_METRIC_NAME if there is no room for it. */
unsigned metric_names_number(struct recent_failures *recent_failures, const struct text *name);

void recent_failures_add_failure(struct recent_failures *recent_failures, const struct text *name,
                                 const char *error, size_t length, bool final);

#endif

/* What is remembered by a task's name, and so outlives the task and a reload: the names that label
 * metrics, and the latest failures. Both are bounded. Any thread may call these. */
#ifndef HOST_STATUS_RECENT_FAILURES_H
#define HOST_STATUS_RECENT_FAILURES_H

#include "host/base/text.h"
#include "host/command/status/counters.h"

#include <pthread.h>

enum { JOURNAL_FAILURES = 50, JOURNAL_UNNUMBERED = TALLY_NAMES };

/* One for each name, so that a task that keeps failing cannot push the others out. */
struct failure {
    char *name, *error; /* excerpts */
    lsched_nanos time;  /* since the epoch */
    uint64_t count;
    bool final; /* it ended the task */
};

struct journal {
    pthread_mutex_t lock;
    char *names[TALLY_NAMES];           /* the first `name_count` never change, and need no lock */
    lsched_nanos declared[TALLY_NAMES]; /* when each was first seen, since the epoch */
    _Atomic unsigned name_count;
    struct failure failures[JOURNAL_FAILURES]; /* the latest first */
    unsigned failure_count;
};

void journal_init(struct journal *journal);
void journal_free(struct journal *journal);

/* The name's place in `names`, or JOURNAL_UNNUMBERED if there is no room for it. */
unsigned journal_number(struct journal *journal, const struct text *name);

void journal_add_failure(struct journal *journal, const struct text *name, const char *error,
                         size_t length, bool final);

#endif

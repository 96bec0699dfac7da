/* What gives a periodic job a piece of work for each run, and hears how it went. The feed sets the
 * job's deadlines, and the attempts in its policy. The first two are called by whoever has the
 * core's task. */
#ifndef HOST_FEED_H
#define HOST_FEED_H

#include "runtime/job.h"

struct feed {
    /* False if there is nothing to run. */
    bool (*begin)(struct feed *feed, struct job *job);
    /* If the run's outcome is LSCHED_RETRY, the feed takes the retry over and changes it. */
    void (*end)(struct feed *feed, struct job *job, struct lsched_run *run);
    /* The job has ended, perhaps between the two above. Any thread. */
    void (*close)(struct feed *feed, struct job *job);

    int64_t item;       /* the number of the current piece, for the log */
    struct text *error; /* how the last failure was described; the feed releases it */
};

static inline struct feed *feed_of(const struct job *job) {
    return job->policy ? job->policy->feed : NULL;
}

#endif

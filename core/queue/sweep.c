/* What a host does from time to time for all: it frees the jobs and locks whose leases have run
 * out, removes finished jobs that have been kept long enough, and looks for unknown handlers. */
#include "core/queue/poller.h"

#include "core/base/nanos.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

#define SWEEP_INTERVAL LSCHED_SECOND
#define RECHECK_PAUSE_PER_HANDLER (5 * LSCHED_MILLISECOND)

enum { MAX_NAMES_READ = 1000, MAX_UNHANDLED = 100, MAX_EXPIRED = 5000 };

static int compare_names(const void *left, const void *right) {
    return strcmp(left, right);
}

static void report_if_unknown(void *context, size_t index, const struct datum *columns) {
    (void)index;
    struct poller *poller = context;
    const char *name = columns[0].text;
    if (prefetch_has_handler(poller->prefetch, name)) return;
    if (poller->unhandled_count == MAX_UNHANDLED || tfind(name, &poller->unhandled, compare_names))
        return;
    char *copy = strdup(name);
    if (!copy || !tsearch(copy, &poller->unhandled, compare_names)) free(copy);
    poller->unhandled_count++;
    poller_log(poller, true, "has jobs for \"%s\", which has no handler here; they are left alone",
               name);
}

static bool reap(struct poller *poller) {
    struct queue_db *db = poller->db;
    struct query jobs = {.arguments = {queue_db_clock(db)}};
    bool woke = false;
    if (!locks_reap(poller, &woke) || !queue_db_run(db, SQL_REAP, &jobs)) return false;
    if (jobs.changed)
        poller_log(poller, true, "takes back %" PRId64 " of its jobs, whose lease has run out",
                   jobs.changed);
    if (!jobs.changed && !woke) return true;
    poller_notice_change(poller);
    return queue_db_do(db, SQL_NOTIFY);
}

/* Finds what has changed with no notification, as by an UPDATE by hand. That takes a query for each
 * handler that has jobs, so it is done less often when there are hundreds. */
static void recheck_if_due(struct poller *poller, lsched_nanos now) {
    lsched_nanos pause = (lsched_nanos)poller->demand.active_handlers * RECHECK_PAUSE_PER_HANDLER;
    if (now - poller->rechecked_at < pause) return;
    poller->rechecked_at = now;
    poller_notice_change(poller);
}

bool sweep(struct poller *poller, lsched_nanos now) {
    struct queue_db *db = poller->db;
    struct query names = {.arguments = {datum_integer(MAX_NAMES_READ)},
                          .on_row = report_if_unknown,
                          .context = poller};
    if (poller->has_changed && !queue_db_run(db, SQL_HANDLERS, &names)) return false;
    recheck_if_due(poller, now);
    poller->has_changed = false;
    dequeue_retry_lapsed(poller);
    poller->sweep_at = nanos_after(now, nanos_min(SWEEP_INTERVAL, lease_renewal_interval(poller)));
    if (now < poller->reap_from) return true;

    struct query expire = {.arguments = {queue_db_clock(db), datum_integer(MAX_EXPIRED)}};
    if (!queue_db_begin_shared(db) || !reap(poller) || !queue_db_run(db, SQL_EXPIRE, &expire))
        return false;
    if (expire.changed == MAX_EXPIRED) poller->sweep_at = now;
    return true;
}

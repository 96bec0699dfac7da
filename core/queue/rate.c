/* A handler's limit on starts, across all hosts. Starts are spaced evenly, and the database has the
 * time of the last. */
#include "core/queue/poller.h"

/* A host that is this late to claim makes up for it. After a longer gap the spacing starts anew. */
#define CATCH_UP (20 * LSCHED_MILLISECOND / LSCHED_MICROSECOND)

static void read_times(void *times, size_t index, const struct datum *columns) {
    (void)index;
    memcpy(times, columns, 2 * sizeof *columns);
}

bool rate_check(struct poller *poller, struct handler *handler, struct allowance *allowance) {
    lsched_nanos interval = handler->options.rate_interval;
    *allowance = (struct allowance){
        .starts = MAX_BATCH, .interval = interval ? (interval - 1) / LSCHED_MICROSECOND + 1 : 0};
    if (!allowance->interval) return true;
    struct queue_db *db = poller->db;
    enum { NOW, LAST };
    struct datum times[2];
    struct query query = {.arguments = {queue_db_clock(db), datum_text(handler->name)},
                          .on_row = read_times,
                          .context = times};
    if (!queue_db_begin_shared(db) || !queue_db_do(db, SQL_TAKE_TURN) ||
        !queue_db_run(db, SQL_READ_RATE, &query))
        return false;
    epoch_micros now = times[NOW].integer, last = times[LAST].integer;
    queue_db_set_clock(db, now);
    /* The clock may have been set back. */
    bool starts_anew = times[LAST].type == DATUM_NULL || last > now + CATCH_UP ||
                       last < now - allowance->interval - CATCH_UP;
    epoch_micros burst = RATE_BURST / LSCHED_MICROSECOND;
    if (starts_anew) last = now - (allowance->interval > burst ? allowance->interval : burst);
    allowance->last = last;
    allowance->starts =
        now < allowance->last ? 0 : (size_t)((now - allowance->last) / allowance->interval);
    handler->rate_allows_at = queue_db_deadline(db, allowance->last + allowance->interval);
    return true;
}

bool rate_spend(struct poller *poller, struct handler *handler, struct allowance allowance) {
    if (!allowance.interval || !handler->claimed.first) return true;
    for (const struct claim *claim = handler->claimed.first; claim; claim = claim->next)
        if (!claim->dead_job) allowance.last += allowance.interval;
    handler->rate_allows_at = queue_db_deadline(poller->db, allowance.last + allowance.interval);
    struct query query = {.arguments = {datum_text(handler->name), datum_integer(allowance.last)}};
    return queue_db_run(poller->db, SQL_WRITE_RATE, &query);
}

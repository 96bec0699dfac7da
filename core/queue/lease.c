/* Renewing the leases on the jobs that this host has claimed. */
#include "core/base/nanos.h"
#include "core/queue/poller.h"

enum { RENEWALS_PER_LEASE = 3 };

lsched_nanos lease_renewal_interval(const struct poller *poller) {
    return poller->lease / RENEWALS_PER_LEASE;
}

static void bind(const struct claim_query *query, struct claim *claim, struct datum *arguments) {
    claim->lease = LEASE_GONE;
    SET_ARGUMENTS(arguments, queue_db_clock(query->db), datum_integer(claim->id),
                  datum_integer(claim->fence), datum_integer(query->time));
}

/* With no attempts, it is a job that another program has put in this one's place. */
static void note_renewed(struct claim *claim, const struct datum *columns) {
    enum { FENCE, ATTEMPTS };
    if (columns[FENCE].integer == claim->fence)
        claim->lease = LEASE_RENEWED;
    else if (columns[ATTEMPTS].integer > 0)
        claim->lease = LEASE_TAKEN;
}

bool lease_renew(struct poller *poller, struct claim_array *renewal) {
    *renewal = prefetch_list(poller->prefetch);
    if (!renewal->items) return queue_db_fail_for_memory(poller->db);
    struct claim_query query = {poller->db,   SQL_RENEW,
                                NULL,         bind,
                                note_renewed, .time = poller->lease / LSCHED_MICROSECOND};
    return queue_db_begin_shared(poller->db) && claim_query_run(&query, *renewal) &&
           locks_renew(poller, *renewal);
}

lsched_nanos lease_expiry(const struct poller *poller, lsched_nanos began) {
    return poller->db->time.is_virtual ? LSCHED_NEVER : nanos_after(began, poller->lease);
}

/* A job that is gone after its lease ran out has probably been finished by another host. */
void lease_conclude_renewal(struct poller *poller, struct claim_array renewal, lsched_nanos began) {
    size_t lost = 0;
    lsched_nanos now = nanos_now();
    for (size_t i = 0; i < renewal.count; i++) {
        struct claim *claim = renewal.items[i];
        if (claim->lease == LEASE_GONE && claim->expires <= now) claim->lease = LEASE_TAKEN;
        lost += claim->lease == LEASE_TAKEN;
    }
    if (lost) poller_log(poller, true, "lost its lease on %zu of its jobs to another host", lost);
    prefetch_extend(poller->prefetch, renewal, lease_expiry(poller, began));
    poller->renew_at = nanos_after(began, lease_renewal_interval(poller));
}

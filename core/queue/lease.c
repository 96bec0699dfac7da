/* Renewing the leases on the jobs that this host has claimed. */
#include "core/base/nanos.h"
#include "core/queue/poller.h"

enum { RENEWALS_PER_LEASE = 3 };

lsched_nanos lease_renewal_interval(const struct poller *poller) {
    return poller->lease / RENEWALS_PER_LEASE;
}

static void bind_renewal(void *context, size_t index, struct datum *arguments) {
    struct claim *claim = ((struct renewal *)context)->claims[index];
    claim->lease = LEASE_GONE;
    arguments[0] = datum_integer(claim->id);
    arguments[1] = datum_integer(claim->fence);
}

static void note_renewed(void *context, size_t index, const struct datum *columns) {
    struct claim *claim = ((struct renewal *)context)->claims[index];
    claim->lease = columns[0].integer == claim->fence ? LEASE_RENEWED : LEASE_TAKEN;
}

bool lease_renew(struct poller *poller, struct renewal *renewal) {
    renewal->claims = prefetch_list(poller->prefetch, &renewal->count);
    if (!renewal->claims)
        return connection_fail(poller->store->connection, lsched_strerror(LSCHED_NO_MEMORY));
    struct query query = {
        .bind = bind_renewal, .times = renewal->count, .on_row = note_renewed, .context = renewal};
    query.arguments[2] = datum_integer(poller->lease / LSCHED_MICROSECOND);
    return connection_begin(poller->store->connection) &&
           store_run(poller->store, SQL_RENEW, &query);
}

/* A job that is gone after its lease ran out has probably been finished by another host. */
void lease_conclude_renewal(struct poller *poller, const struct renewal *renewal,
                            lsched_nanos began) {
    size_t lost = 0;
    lsched_nanos now = nanos_now();
    for (size_t i = 0; i < renewal->count; i++) {
        enum lease *lease = &renewal->claims[i]->lease;
        if (*lease == LEASE_GONE && renewal->claims[i]->expires <= now) *lease = LEASE_TAKEN;
        lost += *lease == LEASE_TAKEN;
    }
    if (lost) poller_log(poller, true, "lost its lease on %zu of its jobs to another host", lost);
    prefetch_extend(poller->prefetch, renewal->claims, renewal->count,
                    nanos_after(began, poller->lease));
    poller->renew_at = nanos_after(began, lease_renewal_interval(poller));
}

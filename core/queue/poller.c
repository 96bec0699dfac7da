#include "core/queue/poller.h"

#include "core/base/nanos.h"

#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* How long a finished run may wait for others to share its commit. */
#define RECORD_WITHIN (10 * LSCHED_MILLISECOND)

void poller_log(const struct poller *poller, bool is_warning, const char *format, ...) {
    char message[2 * DB_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    poller->log(poller->context, is_warning, message);
}

void poller_notice_change(struct poller *poller) {
    poller->has_changed = true;
    size_t active = 0;
    for (struct handler *handler = poller->prefetch->active; handler;
         handler = handler->next_active) {
        handler->needs_peek = true;
        active++;
    }
    poller->needs_search |= active < poller->prefetch->handler_count;
}

/* ---- A poll ---- */

static bool reconnect(struct poller *poller) {
    struct connection *connection = poller->db->connection;
    if (!connection_connect(connection)) return false;
    if (poller->listening == connection->connections) return true;
    if (!queue_db_listen(poller->db)) return false;
    poller->listening = connection->connections;
    poller_notice_change(poller);
    return true;
}

static bool record(struct poller *poller) {
    return ack_record(poller, &poller->finished) ||
           (poller->db->connection->failure == FAILURE_REJECTED && ack_record_singly(poller));
}

/* A commit that seems to have failed may have been made. Its claims would then lapse, and count
 * against jobs that never ran, so the next transaction undoes them. */
static void undo_claims(struct poller *poller, struct claims *claims) {
    for (struct claim *claim = claims->first; claim; claim = claim->next) {
        claim->ack = ACK_UNCLAIM;
        claim->in_doubt = true;
    }
    claims_move(&poller->finished, claims);
}

static bool trigger_recurring_jobs(struct poller *poller) {
    for (struct handler *handler = poller->prefetch->active; handler;
         handler = handler->next_active) {
        if (!atomic_exchange(&handler->triggered, false)) continue;
        struct write write = {WRITE_TRIGGER, .key = handler->name};
        struct request request = {.writes = &write, .count = 1};
        poller_notice_change(poller);
        if (queue_db_begin_shared(poller->db) &&
            request_write(&request, poller->db, poller->calendar))
            continue;
        handler->triggered = true;
        return false;
    }
    return true;
}

static bool transact(struct poller *poller, lsched_nanos now) {
    struct claim_array renewal = {0};
    bool renews = poller->demand.has_claims && now >= poller->renew_at;
    bool sweeps = poller->demand.has_consumers && now >= poller->sweep_at;
    /* While commits fail, stop claiming before the claims in doubt pile up. */
    bool claims = !poller->backoff.pause || poller->finished.count < MAX_BATCH;
    bool written = reconnect(poller) && record(poller) && trigger_recurring_jobs(poller) &&
                   (!renews || lease_renew(poller, &renewal)) && (!sweeps || sweep(poller, now)) &&
                   dequeue_peek(poller) && (!claims || dequeue_claim(poller));
    bool committed = written && connection_commit(poller->db->connection);
    if (committed) {
        prefetch_count_missed(poller->prefetch, &poller->finished);
        claims_free(&poller->finished);
        claims_move(&poller->finished, &poller->undelivered);
        if (renews) lease_conclude_renewal(poller, renewal, now);
        if (!poller->demand.has_claims)
            poller->renew_at = nanos_after(now, lease_renewal_interval(poller));
        prefetch_deliver(poller->prefetch);
    }
    for (struct handler *handler = poller->prefetch->active; handler;
         handler = handler->next_active)
        claims_move(&poller->undelivered, &handler->claimed);
    if (written && !committed) undo_claims(poller, &poller->undelivered);
    claims_free(&poller->undelivered);
    free((void *)renewal.items);
    return committed;
}

static void back_off(struct poller *poller) {
    if (!poller->backoff.pause)
        poller_log(poller, true, "cannot be used, and will be tried again: %s",
                   poller->db->connection->error);
    backoff_extend(&poller->backoff, lease_renewal_interval(poller));
    poller->reap_from = LSCHED_NEVER;
    poller_notice_change(poller);
}

/* The other hosts could not renew their leases either, so they get time to before any is reaped. */
static void recover(struct poller *poller) {
    poller_log(poller, false, "can be used again");
    poller->backoff = (struct backoff){0};
    poller->reap_from =
        queue_db_instant(poller->db) + nanos_min(2 * BACKOFF_LONGEST, poller->lease);
}

static void demand(struct poller *poller) {
    if (!poller->finished.first) poller->record_at = nanos_now() + RECORD_WITHIN;
    poller->demand =
        prefetch_demand(poller->prefetch, &poller->finished, poller->db->time.is_virtual);
    if (poller->demand.urgent) poller->record_at = 0;
}

static lsched_nanos next_claim(const struct poller *poller) {
    if (poller->needs_search && poller->demand.has_consumers) return 0;
    lsched_nanos next = LSCHED_NEVER;
    for (const struct handler *each = poller->prefetch->active; each; each = each->next_active)
        next = nanos_min(next, each->triggered ? 0 : dequeue_next(poller, each));
    return next;
}

static lsched_nanos next_transaction(const struct poller *poller) {
    lsched_nanos next = next_claim(poller);
    if (poller->finished.first) next = nanos_min(next, poller->record_at);
    if (poller->demand.has_claims) next = nanos_min(next, poller->renew_at);
    if (poller->demand.has_consumers) next = nanos_min(next, poller->sweep_at);
    return next > poller->backoff.retry_at ? next : poller->backoff.retry_at;
}

lsched_nanos poller_next(const struct poller *poller) {
    lsched_nanos next = next_transaction(poller);
    return poller->demand.has_backlog ? nanos_min(next, nanos_now() + RECORD_WITHIN) : next;
}

static void try_to_transact(struct poller *poller, lsched_nanos now) {
    if (transact(poller, now)) {
        if (poller->backoff.pause) recover(poller);
    } else if (poller->db->connection->failure == FAILURE_DEADLOCK) {
        poller_notice_change(poller); /* the other side has gone on, so this is no outage */
    } else {
        back_off(poller);
    }
    demand(poller);
}

bool poller_poll(struct poller *poller, bool flush) {
    if (!poller->prefetch->handlers) return false;
    demand(poller);
    /* A consumer that has left may leave its job to an idle one. */
    prefetch_deliver(poller->prefetch);
    lsched_nanos now = nanos_now();
    if (!(flush && poller->finished.first) && now < next_transaction(poller)) return false;
    try_to_transact(poller, now);
    return true;
}

void poller_settle(struct poller *poller) {
    if (!poller->prefetch->handlers) return;
    lsched_nanos now = queue_db_instant(poller->db);
    poller_notice_change(poller);
    demand(poller);
    do try_to_transact(poller, now);
    while (!poller->backoff.pause && (poller->finished.first || next_claim(poller) <= now));
    for (struct handler *each = poller->prefetch->active; each; each = each->next_active)
        prefetch_wake_at(each, poller->backoff.pause ? LSCHED_NEVER : dequeue_next(poller, each));
}

void poller_free(struct poller *poller) {
    if (poller->finished.count)
        poller_log(poller, true, "could not record the end of %zu of its runs; they will repeat",
                   poller->finished.count);
    claims_free(&poller->finished);
    tdestroy(poller->unhandled, free);
}

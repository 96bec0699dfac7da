#include "core/queue/poller.h"

#include "core/base/nanos.h"
#include "core/pool/timing.h"

#include <inttypes.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* How long a finished run may wait for others to share its commit. */
#define RECORD_WITHIN (10 * LSCHED_MILLISECOND)

/* How often to look for leases that have run out, and for whatever was not announced. */
#define SWEEP_INTERVAL LSCHED_SECOND

#define FIRST_BACKOFF (50 * LSCHED_MILLISECOND)
#define MAX_BACKOFF (2 * LSCHED_SECOND)

enum { RENEWALS_PER_LEASE = 3, MAX_STRANGERS = 100 };

void broker_log(const struct broker *broker, bool is_warning, const char *format, ...) {
    char message[2 * STORE_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    broker->config->log(broker->config->context, is_warning, message);
}

static lsched_nanos renewal_interval(const struct broker *broker) {
    return broker->config->lease / RENEWALS_PER_LEASE;
}

void broker_notice_change(struct broker *broker) {
    broker->has_news = true;
    for (struct handler *handler = broker->tray->handlers; handler; handler = handler->next)
        handler->needs_peek = true;
}

/* ---- Renewing ---- */

struct renewal {
    struct claim **claims;
    enum lease *leases;
    size_t count;
};

static void bind_renewal(void *context, size_t index, struct datum *arguments) {
    const struct claim *claim = ((struct renewal *)context)->claims[index];
    arguments[0] = datum_integer(claim->id);
    arguments[1] = datum_integer(claim->fence);
}

static void note_renewed(void *context, size_t index, const struct datum *columns) {
    struct renewal *renewal = context;
    bool is_ours = columns[0].integer == renewal->claims[index]->fence;
    renewal->leases[index] = is_ours ? LEASE_RENEWED : LEASE_TAKEN;
}

static bool renew(struct broker *broker, struct renewal *renewal) {
    renewal->claims = tray_list(broker->tray, &renewal->count);
    renewal->leases = calloc(renewal->count + 1, sizeof *renewal->leases);
    if (!renewal->claims || !renewal->leases)
        return session_fail(broker->session, lsched_strerror(LSCHED_NO_MEMORY));
    struct query query = {SQL_RENEW, .bind = bind_renewal, .times = renewal->count,
                          .on_row = note_renewed, .context = renewal};
    query.arguments[2] = datum_integer(broker->config->lease / LSCHED_MICROSECOND);
    return session_begin(broker->session) && session_run(broker->session, &query);
}

/* A job that is gone after its lease ran out has probably been finished by another host. */
static void conclude_renewal(struct broker *broker, const struct renewal *renewal,
                             lsched_nanos began) {
    size_t lost = 0;
    lsched_nanos now = nanos_now();
    for (size_t i = 0; i < renewal->count; i++) {
        enum lease *lease = &renewal->leases[i];
        if (*lease == LEASE_GONE && renewal->claims[i]->expires <= now) *lease = LEASE_TAKEN;
        lost += *lease == LEASE_TAKEN;
    }
    if (lost) broker_log(broker, true, "lost its lease on %zu of its jobs to another host", lost);
    tray_extend(broker->tray, renewal->claims, renewal->leases, renewal->count,
                nanos_after(began, broker->config->lease));
    broker->renew_at = nanos_after(began, renewal_interval(broker));
}

/* ---- Sweeping ---- */

static int compare_names(const void *left, const void *right) {
    return strcmp(left, right);
}

static void report_if_unknown(void *context, size_t index, const struct datum *columns) {
    (void)index;
    struct broker *broker = context;
    const char *name = columns[0].text;
    for (const struct handler *handler = broker->tray->handlers; handler; handler = handler->next)
        if (strcmp(handler->name, name) == 0) return;
    if (broker->stranger_count == MAX_STRANGERS || tfind(name, &broker->strangers, compare_names))
        return;
    char *copy = strdup(name);
    if (!copy || !tsearch(copy, &broker->strangers, compare_names)) free(copy);
    broker->stranger_count++;
    broker_log(broker, true, "has jobs for \"%s\", which has no handler here; they are left alone",
               name);
}

static bool sweep(struct broker *broker, lsched_nanos now) {
    struct query names = {SQL_HANDLERS, .on_row = report_if_unknown, .context = broker};
    if (broker->has_news && !session_run(broker->session, &names)) return false;
    broker_notice_change(broker);
    broker->has_news = false;
    for (struct handler *handler = broker->tray->handlers; handler; handler = handler->next)
        handler->lapsed.not_before = 0;
    broker->sweep_at = nanos_after(now, nanos_min(SWEEP_INTERVAL, renewal_interval(broker)));
    if (now < broker->reap_from) return true;

    struct query reap = {.statement = SQL_REAP};
    if (!session_begin(broker->session) || !session_run(broker->session, &reap)) return false;
    if (reap.changed == 0) return true;
    broker_log(broker, true, "takes back %" PRId64 " of its jobs, whose lease has run out",
               reap.changed);
    return session_do(broker->session, SQL_ANNOUNCE);
}

/* ---- A turn ---- */

static bool reconnect(struct broker *broker) {
    struct session *session = broker->session;
    if (!session_connect(session)) return false;
    if (broker->listening == session->connections) return true;
    if (!session_do(session, SQL_LISTEN)) return false;
    broker->listening = session->connections;
    broker_notice_change(broker);
    return true;
}

static bool record(struct broker *broker) {
    return settling_record(broker, &broker->finished) ||
           (broker->session->failure == FAILURE_REJECTED && settling_record_singly(broker));
}

/* A commit that seems to have failed may have been made. Its claims would then lapse, and count
 * against jobs that never ran, so the next transaction undoes them. */
static void doubt(struct broker *broker, struct claims *claims) {
    for (struct claim *claim = claims->first; claim; claim = claim->next) {
        claim->verdict = VERDICT_UNCLAIM;
        claim->in_doubt = true;
    }
    claims_move(&broker->finished, claims);
}

static bool transact(struct broker *broker, lsched_nanos now) {
    struct renewal renewal = {0};
    struct claims unfit = {0};
    bool renews = broker->survey.holding && now >= broker->renew_at;
    bool sweeps = broker->survey.attended && now >= broker->sweep_at;
    /* Or doubts would pile up for as long as commits fail. */
    bool claims = !broker->backoff || broker->finished.count < MAX_BATCH;
    bool written = reconnect(broker) && record(broker) && (!renews || renew(broker, &renewal)) &&
                   (!sweeps || sweep(broker, now)) && claiming_peek(broker) &&
                   (!claims || claiming_claim(broker, &unfit));
    bool committed = written && session_commit(broker->session);
    if (committed) {
        tray_count_missed(broker->tray, &broker->finished);
        claims_free(&broker->finished);
        claims_move(&broker->finished, &unfit);
        if (renews) conclude_renewal(broker, &renewal, now);
        if (!broker->survey.holding) broker->renew_at = nanos_after(now, renewal_interval(broker));
        tray_deliver(broker->tray);
    }
    for (struct handler *handler = broker->tray->handlers; handler; handler = handler->next)
        claims_move(&unfit, &handler->claimed);
    if (written && !committed) doubt(broker, &unfit);
    claims_free(&unfit);
    free(renewal.claims);
    free(renewal.leases);
    return committed;
}

static void back_off(struct broker *broker) {
    if (!broker->backoff)
        broker_log(broker, true, "cannot be used, and will be tried again: %s",
                   broker->session->error);
    broker->backoff = broker->backoff ? nanos_min(2 * broker->backoff, MAX_BACKOFF) : FIRST_BACKOFF;
    lsched_nanos half = nanos_min(broker->backoff, renewal_interval(broker)) / 2;
    broker->retry_at = timing_jittered(nanos_now() + half, half, (uintptr_t)broker);
    broker->reap_from = LSCHED_NEVER;
    broker_notice_change(broker);
}

/* The other hosts could not renew either, and get the time to. */
static void recover(struct broker *broker) {
    broker_log(broker, false, "can be used again");
    broker->backoff = broker->retry_at = 0;
    broker->reap_from = nanos_now() + nanos_min(2 * MAX_BACKOFF, broker->config->lease);
}

static void survey(struct broker *broker) {
    if (!broker->finished.first) broker->record_at = nanos_now() + RECORD_WITHIN;
    broker->survey = tray_survey(broker->tray, &broker->finished);
    if (broker->survey.urgent) broker->record_at = 0;
}

static lsched_nanos next_transaction(const struct broker *broker) {
    lsched_nanos next = claiming_next(broker);
    if (broker->finished.first) next = nanos_min(next, broker->record_at);
    if (broker->survey.holding) next = nanos_min(next, broker->renew_at);
    if (broker->survey.attended) next = nanos_min(next, broker->sweep_at);
    return next > broker->retry_at ? next : broker->retry_at;
}

lsched_nanos broker_next(const struct broker *broker) {
    lsched_nanos next = next_transaction(broker);
    return broker->survey.stocked ? nanos_min(next, nanos_now() + RECORD_WITHIN) : next;
}

bool broker_turn(struct broker *broker, bool flush) {
    if (!broker->tray->handlers) return false;
    survey(broker);
    /* A seat that steps out may leave its job to an idle one. */
    tray_deliver(broker->tray);
    lsched_nanos now = nanos_now();
    if (!(flush && broker->finished.first) && now < next_transaction(broker)) return false;
    if (!transact(broker, now))
        back_off(broker);
    else if (broker->backoff)
        recover(broker);
    survey(broker);
    return true;
}

void broker_free(struct broker *broker) {
    if (broker->finished.count)
        broker_log(broker, true, "could not record the end of %zu of its runs; they will repeat",
                   broker->finished.count);
    claims_free(&broker->finished);
    tdestroy(broker->strangers, free);
}

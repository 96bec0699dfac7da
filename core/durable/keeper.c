#include "keeper.h"

#include "../nanos.h"
#include "../timing.h"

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

void keeper_log(const struct keeper *keeper, bool is_warning, const char *format, ...) {
    char message[2 * STORE_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    keeper->config->log(keeper->config->context, is_warning, message);
}

static lsched_nanos renewal_interval(const struct keeper *keeper) {
    return keeper->config->lease / RENEWALS_PER_LEASE;
}

void keeper_notice_change(struct keeper *keeper) {
    keeper->has_news = true;
    for (struct handler *handler = keeper->tray->handlers; handler; handler = handler->next)
        handler->needs_peek = true;
}

/* ---- Renewing ---- */

struct renewal {
    struct claim **claims;
    bool *renewed;
    size_t count;
};

static void bind_renewal(void *context, size_t index, struct datum *arguments) {
    const struct claim *claim = ((struct renewal *)context)->claims[index];
    arguments[0] = datum_integer(claim->id);
    arguments[1] = datum_integer(claim->fence);
}

static void note_renewed(void *context, size_t index, const struct datum *columns) {
    (void)columns;
    ((struct renewal *)context)->renewed[index] = true;
}

static bool renew(struct keeper *keeper, struct renewal *renewal) {
    renewal->claims = tray_list(keeper->tray, &renewal->count);
    renewal->renewed = calloc(renewal->count + 1, sizeof(bool));
    if (!renewal->claims || !renewal->renewed)
        return session_fail(keeper->session, lsched_strerror(LSCHED_NO_MEMORY));
    struct query query = {SQL_RENEW, .bind = bind_renewal, .times = renewal->count,
                          .on_row = note_renewed, .context = renewal};
    query.arguments[2] = datum_integer(keeper->config->lease / LSCHED_MICROSECOND);
    return session_begin(keeper->session) && session_run(keeper->session, &query);
}

/* A job that is gone before its lease ran out was cancelled or replaced, which is no news. */
static void conclude_renewal(struct keeper *keeper, const struct renewal *renewal,
                             lsched_nanos began) {
    size_t lost = 0;
    lsched_nanos now = nanos_now();
    for (size_t i = 0; i < renewal->count; i++)
        lost += !renewal->renewed[i] && renewal->claims[i]->expires <= now;
    if (lost) keeper_log(keeper, true, "lost its lease on %zu of its jobs to another host", lost);
    tray_extend(keeper->tray, renewal->claims, renewal->renewed, renewal->count,
                nanos_after(began, keeper->config->lease));
    keeper->renew_at = nanos_after(began, renewal_interval(keeper));
}

/* ---- Sweeping ---- */

static int compare_names(const void *left, const void *right) {
    return strcmp(left, right);
}

static void report_if_unknown(void *context, size_t index, const struct datum *columns) {
    (void)index;
    struct keeper *keeper = context;
    const char *name = columns[0].text;
    for (const struct handler *handler = keeper->tray->handlers; handler; handler = handler->next)
        if (strcmp(handler->name, name) == 0) return;
    if (keeper->stranger_count == MAX_STRANGERS || tfind(name, &keeper->strangers, compare_names))
        return;
    char *copy = strdup(name);
    if (!copy || !tsearch(copy, &keeper->strangers, compare_names)) free(copy);
    keeper->stranger_count++;
    keeper_log(keeper, true, "has jobs for \"%s\", which has no handler here; they are left alone",
               name);
}

static bool sweep(struct keeper *keeper, lsched_nanos now) {
    struct query names = {SQL_HANDLERS, .on_row = report_if_unknown, .context = keeper};
    if (keeper->has_news && !session_run(keeper->session, &names)) return false;
    keeper_notice_change(keeper);
    keeper->has_news = false;
    for (struct handler *handler = keeper->tray->handlers; handler; handler = handler->next)
        handler->lapsed.not_before = 0;
    keeper->sweep_at = nanos_after(now, nanos_min(SWEEP_INTERVAL, renewal_interval(keeper)));
    if (now < keeper->reap_from) return true;

    struct query reap = {.statement = SQL_REAP};
    if (!session_begin(keeper->session) || !session_run(keeper->session, &reap)) return false;
    if (reap.changed == 0) return true;
    keeper_log(keeper, true, "takes back %" PRId64 " of its jobs, whose lease has run out",
               reap.changed);
    return session_do(keeper->session, SQL_ANNOUNCE);
}

/* ---- A turn ---- */

static bool reconnect(struct keeper *keeper) {
    struct session *session = keeper->session;
    if (!session_connect(session)) return false;
    if (keeper->listening == session->connections) return true;
    if (!session_do(session, SQL_LISTEN)) return false;
    keeper->listening = session->connections;
    keeper_notice_change(keeper);
    return true;
}

static bool transact(struct keeper *keeper, lsched_nanos now) {
    struct renewal renewal = {0};
    struct claims unfit = {0};
    bool renews = keeper->survey.holding && now >= keeper->renew_at;
    bool sweeps = keeper->survey.attended && now >= keeper->sweep_at;
    bool committed = reconnect(keeper) && settling_record(keeper, &keeper->finished) &&
                     (!renews || renew(keeper, &renewal)) && (!sweeps || sweep(keeper, now)) &&
                     claiming_peek(keeper) && claiming_claim(keeper, &unfit) &&
                     settling_record(keeper, &unfit) && session_commit(keeper->session);
    if (committed) {
        claims_free(&keeper->finished);
        if (renews) conclude_renewal(keeper, &renewal, now);
        if (!keeper->survey.holding) keeper->renew_at = nanos_after(now, renewal_interval(keeper));
        tray_deliver(keeper->tray);
    }
    for (struct handler *handler = keeper->tray->handlers; handler; handler = handler->next)
        claims_free(&handler->claimed);
    claims_free(&unfit);
    free(renewal.claims);
    free(renewal.renewed);
    return committed;
}

static void back_off(struct keeper *keeper) {
    if (!keeper->backoff)
        keeper_log(keeper, true, "cannot be used, and will be tried again: %s",
                   keeper->session->error);
    keeper->backoff = keeper->backoff ? nanos_min(2 * keeper->backoff, MAX_BACKOFF) : FIRST_BACKOFF;
    lsched_nanos half = nanos_min(keeper->backoff, renewal_interval(keeper)) / 2;
    keeper->retry_at = timing_jittered(nanos_now() + half, half, (uintptr_t)keeper);
    keeper->reap_from = LSCHED_NEVER;
    keeper_notice_change(keeper);
}

/* The other hosts could not renew either, and get the time to. */
static void recover(struct keeper *keeper) {
    keeper_log(keeper, false, "can be used again");
    keeper->backoff = keeper->retry_at = 0;
    keeper->reap_from = nanos_now() + nanos_min(2 * MAX_BACKOFF, keeper->config->lease);
}

static void survey(struct keeper *keeper) {
    if (!keeper->finished.first) keeper->record_at = nanos_now() + RECORD_WITHIN;
    keeper->survey = tray_survey(keeper->tray, &keeper->finished);
    if (keeper->survey.urgent) keeper->record_at = 0;
}

static lsched_nanos next_transaction(const struct keeper *keeper) {
    lsched_nanos next = claiming_next(keeper);
    if (keeper->finished.first) next = nanos_min(next, keeper->record_at);
    if (keeper->survey.holding) next = nanos_min(next, keeper->renew_at);
    if (keeper->survey.attended) next = nanos_min(next, keeper->sweep_at);
    return next > keeper->retry_at ? next : keeper->retry_at;
}

lsched_nanos keeper_next(const struct keeper *keeper) {
    lsched_nanos next = next_transaction(keeper);
    return keeper->survey.stocked ? nanos_min(next, nanos_now() + RECORD_WITHIN) : next;
}

bool keeper_turn(struct keeper *keeper, bool flush) {
    if (!keeper->tray->handlers) return false;
    survey(keeper);
    /* A seat that steps out may leave its job to an idle one. */
    tray_deliver(keeper->tray);
    lsched_nanos now = nanos_now();
    if (!(flush && keeper->finished.first) && now < next_transaction(keeper)) return false;
    if (!transact(keeper, now))
        back_off(keeper);
    else if (keeper->backoff)
        recover(keeper);
    survey(keeper);
    return true;
}

void keeper_free(struct keeper *keeper) {
    if (keeper->finished.count)
        keeper_log(keeper, true, "could not record the end of %zu of its runs; they will repeat",
                   keeper->finished.count);
    claims_free(&keeper->finished);
    tdestroy(keeper->strangers, free);
}

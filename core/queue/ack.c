/* Recording how runs have ended. Every statement is fenced, so recording twice does no harm. */
#include "core/queue/poller.h"

#include "core/base/nanos.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct ack {
    const struct poller *poller;
    struct claim *next;
    bool (*concerns)(const struct ack *ack, const struct claim *claim);
    epoch_micros now;
};

/* ---- What becomes of a job ---- */

/* CIVIL_NEVER unless the job recurs and has an occurrence left. */
static epoch_micros next_occurrence(const struct ack *ack, const struct claim *claim,
                                    uint64_t *missed) {
    struct recurrence recurrence;
    if (!claim->schedule || !recurrence_parse(claim->schedule, ack->poller->calendar, &recurrence))
        return CIVIL_NEVER;
    return recurrence_next(&recurrence, claim->slot, claim->claimed_at, ack->now, missed);
}

static bool is_over(const struct ack *ack, const struct claim *claim) {
    return claim->verdict == VERDICT_DONE && next_occurrence(ack, claim, NULL) == CIVIL_NEVER;
}

static bool is_unclaimed(const struct ack *ack, const struct claim *claim) {
    (void)ack;
    return claim->verdict == VERDICT_UNCLAIM;
}

static bool goes_on(const struct ack *ack, const struct claim *claim) {
    return !is_over(ack, claim) && !is_unclaimed(ack, claim);
}

static int64_t attempts_made(const struct claim *claim) {
    return claim->attempt - (claim->is_dead_lettered || claim->verdict == VERDICT_RELEASE ||
                             claim->verdict == VERDICT_UNCLAIM);
}

/* The job's own row is needed for the next occurrence. */
static bool leaves_dead_copy(const struct ack *ack, const struct claim *claim) {
    return claim->verdict == VERDICT_DEAD && next_occurrence(ack, claim, NULL) != CIVIL_NEVER;
}

/* ---- Arguments ---- */

static struct claim *bind_next(struct ack *ack, struct datum *arguments) {
    struct claim *claim = ack->next;
    while (!ack->concerns(ack, claim)) claim = claim->next;
    ack->next = claim->next;
    arguments[0] = datum_integer(claim->id);
    arguments[1] = datum_integer(claim->fence);
    return claim;
}

static void bind_finish(void *ack, size_t index, struct datum *arguments) {
    (void)index;
    bind_next(ack, arguments);
}

static void bind_dead_copy(void *ack, size_t index, struct datum *arguments) {
    (void)index;
    const struct claim *claim = bind_next(ack, arguments);
    arguments[2] = datum_integer(attempts_made(claim));
    arguments[3] = datum_text(claim->error);
}

enum { STATE = 2, ATTEMPTS, LAPSES, SLOT, DUE, ERROR, LEASE = SLOT };

static struct claim *bind_waiting(struct ack *ack, struct datum *arguments) {
    struct claim *claim = bind_next(ack, arguments);
    arguments[STATE] = datum_integer(claim->lapses ? JOB_LAPSED : JOB_PENDING);
    arguments[ATTEMPTS] = datum_integer(attempts_made(claim));
    arguments[LAPSES] = datum_integer(claim->lapses);
    return claim;
}

static void bind_unclaim(void *ack, size_t index, struct datum *arguments) {
    (void)index;
    const struct claim *claim = bind_waiting(ack, arguments);
    arguments[LEASE] = claim->in_doubt ? datum_integer(claim->first_lease) : datum_text(NULL);
}

static void bind_settle(void *context, size_t index, struct datum *arguments) {
    (void)index;
    struct ack *ack = context;
    struct claim *claim = bind_waiting(ack, arguments);
    arguments[SLOT] = datum_integer(claim->slot);
    arguments[DUE] = datum_text(NULL);
    arguments[ERROR] = datum_text(claim->error);

    if (claim->verdict == VERDICT_RELEASE) return;
    uint64_t missed = 0;
    epoch_micros next = next_occurrence(ack, claim, &missed);
    if (claim->verdict == VERDICT_RETRY) {
        arguments[DUE] = datum_integer(ack->now + claim->delay / LSCHED_MICROSECOND);
    } else if (next == CIVIL_NEVER) {
        arguments[STATE] = datum_integer(JOB_DEAD);
    } else {
        arguments[STATE] = datum_integer(JOB_PENDING);
        arguments[ATTEMPTS] = arguments[LAPSES] = datum_integer(0);
        arguments[SLOT] = datum_text(NULL);
        arguments[DUE] = datum_integer(next);
        claim->missed = missed + claim->is_skipped;
        arguments[ERROR] = datum_text("");
    }
}

/* ---- Recording ---- */

static bool run(struct poller *poller, const struct claims *claims, struct query *query,
                bool (*concerns)(const struct ack *, const struct claim *)) {
    struct ack ack = {poller, claims->first, concerns, connection_now(poller->connection)};
    for (const struct claim *claim = claims->first; claim; claim = claim->next)
        query->times += concerns(&ack, claim);
    query->context = &ack;
    bool ran = connection_run(poller->connection, query);
    query->context = NULL;
    return ran;
}

bool ack_record(struct poller *poller, const struct claims *claims) {
    if (!claims->first) return true;
    struct connection *connection = poller->connection;
    bool any_may_go_on = false, any_lapsed = false;
    size_t overdue = 0;
    lsched_nanos now = nanos_now();
    for (const struct claim *claim = claims->first; claim; claim = claim->next) {
        any_may_go_on |= claim->verdict != VERDICT_DONE || claim->schedule;
        any_lapsed |= claim->lapses > 0;
        overdue += !claim->lost && !claim->in_doubt && claim->expires <= now;
    }
    struct query finish = {SQL_FINISH, .bind = bind_finish},
                 copy = {SQL_COPY_DEAD, .bind = bind_dead_copy},
                 unclaim = {SQL_UNCLAIM, .bind = bind_unclaim},
                 settle = {SQL_SETTLE, .bind = bind_settle};
    if (!connection_begin(connection) || (any_may_go_on && !connection_read_clock(connection)) ||
        !run(poller, claims, &finish, is_over))
        return false;
    if (any_may_go_on &&
        !(run(poller, claims, &copy, leaves_dead_copy) && run(poller, claims, &settle, goes_on) &&
          run(poller, claims, &unclaim, is_unclaimed) && connection_do(connection, SQL_ANNOUNCE)))
        return false;

    size_t refused = claims->count - (size_t)(finish.changed + settle.changed + unclaim.changed);
    if (overdue && refused)
        poller_log(poller, true, "lost its lease on %zu of its jobs to another host",
                   refused < overdue ? refused : overdue);
    for (struct handler *handler = poller->prefetch->handlers; handler; handler = handler->next) {
        handler->needs_peek |= any_may_go_on;
        if (any_lapsed) handler->lapsed.not_before = 0;
    }
    return true;
}

/* ---- A row that the database rejects ---- */

static bool commit(struct poller *poller, const struct claims *claims) {
    return ack_record(poller, claims) && connection_commit(poller->connection);
}

/* The job is left dead where it is; or, if that is rejected too, to its lease. */
static bool record_one(struct poller *poller, const struct claims *one) {
    const struct connection *connection = poller->connection;
    if (commit(poller, one)) return true;
    if (connection->failure != FAILURE_REJECTED) return false;
    struct claim *claim = one->first;
    poller_log(poller, true, "gives up on job %" PRId64 ", whose end cannot be recorded: %s",
               claim->id, connection->error);
    if (claim->in_doubt) return true;
    claim->verdict = VERDICT_DEAD;
    claim->schedule = NULL;
    free(claim->error);
    claim->error = strdup(connection->error);
    return commit(poller, one) || connection->failure == FAILURE_REJECTED;
}

bool ack_record_singly(struct poller *poller) {
    while (poller->finished.first) {
        struct claims one = {0};
        claims_add(&one, claims_pop(&poller->finished));
        if (!record_one(poller, &one)) {
            claims_move(&poller->finished, &one);
            return false;
        }
        claims_free(&one);
    }
    return true;
}

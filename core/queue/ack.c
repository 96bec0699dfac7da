/* Recording how runs have ended. Every statement is fenced, so recording twice does no harm. */
#include "core/queue/poller.h"

#include "core/base/nanos.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* ---- What becomes of a job ---- */

static void find_next_slot(const struct poller *poller, struct claim *claim) {
    struct recurrence recurrence;
    uint64_t missed = claim->is_skipped;
    bool is_over = claim->ack == ACK_DONE || claim->ack == ACK_DEAD;
    claim->next_slot = CIVIL_NEVER;
    if (is_over && claim->schedule &&
        recurrence_parse(claim->schedule, poller->calendar, &recurrence))
        claim->next_slot = recurrence_next(&recurrence, claim->slot, claim->claimed_at,
                                           store_now(poller->store), &missed);
    claim->missed = claim->next_slot == CIVIL_NEVER ? 0 : missed;
}

/* A recurring job that is dead leaves a copy, since its own row is needed for the next occurrence.
 */
static bool needs(const struct claim *claim, enum sql statement) {
    bool recurs = claim->next_slot != CIVIL_NEVER;
    if (statement == SQL_COPY_DEAD) return claim->ack == ACK_DEAD && recurs;
    if (claim->ack == ACK_UNCLAIM) return statement == SQL_UNCLAIM;
    return statement == (claim->ack == ACK_DONE && !recurs ? SQL_FINISH : SQL_ACK);
}

static int64_t attempts_made(const struct claim *claim) {
    return claim->attempt -
           (claim->is_dead_lettered || claim->ack == ACK_RELEASE || claim->ack == ACK_UNCLAIM);
}

/* ---- Recording ---- */

struct cursor {
    enum sql statement;
    const struct claim *next;
    epoch_micros now;
};

static void bind_claim(void *context, size_t index, struct datum *arguments) {
    (void)index;
    enum { ID, FENCE, STATE, ATTEMPTS, LAPSES, SLOT, DUE, ERROR };
    enum { COPY_ATTEMPTS = STATE, COPY_ERROR, UNCLAIM_LEASE = SLOT };
    struct cursor *cursor = context;
    const struct claim *claim = cursor->next;
    while (!needs(claim, cursor->statement)) claim = claim->next;
    cursor->next = claim->next;

    arguments[ID] = datum_integer(claim->id);
    arguments[FENCE] = datum_integer(claim->fence);
    arguments[STATE] = datum_integer(claim->lapses ? JOB_LAPSED : JOB_PENDING);
    arguments[ATTEMPTS] = datum_integer(attempts_made(claim));
    arguments[LAPSES] = datum_integer(claim->lapses);
    arguments[SLOT] = datum_integer(claim->slot);
    arguments[DUE] = datum_text(NULL);
    arguments[ERROR] = datum_text(claim->error);
    if (cursor->statement == SQL_COPY_DEAD) {
        arguments[COPY_ATTEMPTS] = arguments[ATTEMPTS];
        arguments[COPY_ERROR] = arguments[ERROR];
    } else if (claim->ack == ACK_UNCLAIM) {
        arguments[UNCLAIM_LEASE] =
            claim->in_doubt ? datum_integer(claim->first_lease) : datum_text(NULL);
    } else if (claim->ack == ACK_RETRY) {
        arguments[DUE] = datum_integer(cursor->now + claim->delay / LSCHED_MICROSECOND);
    } else if (claim->next_slot != CIVIL_NEVER) {
        arguments[STATE] = datum_integer(JOB_PENDING);
        arguments[ATTEMPTS] = arguments[LAPSES] = datum_integer(0);
        arguments[SLOT] = datum_text(NULL);
        arguments[DUE] = datum_integer(claim->next_slot);
        arguments[ERROR] = datum_text("");
    } else if (claim->ack == ACK_DEAD) {
        arguments[STATE] = datum_integer(JOB_DEAD);
    }
}

/* Runs the statement for the claims that need it. Adds the jobs that it changed to `recorded`. */
static bool run(struct store *store, const struct claims *claims, enum sql statement,
                size_t *recorded) {
    struct cursor cursor = {statement, claims->first, store_now(store)};
    struct query query = {.bind = bind_claim, .context = &cursor};
    for (const struct claim *claim = claims->first; claim; claim = claim->next)
        query.times += needs(claim, statement);
    if (!store_run(store, statement, &query)) {
        /* This is how SQLite says that the ids are used up. */
        if (statement == SQL_COPY_DEAD && store->connection->failure == FAILURE_FULL)
            store->connection->failure = FAILURE_REJECTED;
        return false;
    }
    if (statement != SQL_COPY_DEAD) *recorded += (size_t)query.changed;
    return true;
}

bool ack_record(struct poller *poller, const struct claims *claims) {
    static const enum sql STEPS[] = {SQL_FINISH, SQL_COPY_DEAD, SQL_ACK, SQL_UNCLAIM};
    if (!claims->first) return true;
    struct store *store = poller->store;
    bool any_may_go_on = false, any_lapsed = false;
    size_t overdue = 0, recorded = 0;
    lsched_nanos now = nanos_now();
    for (const struct claim *claim = claims->first; claim; claim = claim->next) {
        any_may_go_on |= claim->ack != ACK_DONE || claim->schedule;
        any_lapsed |= claim->lapses > 0;
        overdue += !claim->lost && !claim->in_doubt && claim->expires <= now;
    }
    if (!connection_begin(store->connection) || (any_may_go_on && !store_read_clock(store)))
        return false;
    for (struct claim *claim = claims->first; claim; claim = claim->next)
        find_next_slot(poller, claim);
    for (size_t i = 0; i < sizeof STEPS / sizeof *STEPS; i++)
        if (!run(store, claims, STEPS[i], &recorded)) return false;
    if (any_may_go_on && !store_do(store, SQL_NOTIFY)) return false;

    size_t refused = claims->count - recorded;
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
    return ack_record(poller, claims) && connection_commit(poller->store->connection);
}

/* The job is left dead where it is; or, if that is rejected too, to its lease. */
static bool record_one(struct poller *poller, const struct claims *one) {
    const struct connection *connection = poller->store->connection;
    if (commit(poller, one)) return true;
    if (connection->failure != FAILURE_REJECTED) return false;
    struct claim *claim = one->first;
    poller_log(poller, true, "gives up on job %" PRId64 ", whose end cannot be recorded: %s",
               claim->id, connection->error);
    if (claim->in_doubt) return true;
    claim->ack = ACK_DEAD;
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

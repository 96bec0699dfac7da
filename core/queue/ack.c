/* Recording how runs have ended. Every statement is fenced, so recording twice does no harm. */
#include "core/queue/poller.h"

#include "core/base/nanos.h"

#include <inttypes.h>
#include <stdlib.h>

/* ---- What becomes of a job ---- */

static epoch_micros time_after(epoch_micros now, lsched_nanos delay) {
    return now + delay / LSCHED_MICROSECOND;
}

static void find_next_slot(const struct poller *poller, struct claim *claim, epoch_micros now) {
    struct recurrence recurrence;
    uint64_t missed = claim->is_skipped;
    bool waits_to_retry = claim->ack == ACK_RETRY && claim->delay > 0;
    claim->next_slot = CIVIL_NEVER;
    claim->missed = 0;
    if (!(claim->ack == ACK_DONE || claim->ack == ACK_DEAD || waits_to_retry) || !claim->schedule ||
        !recurrence_parse(claim->schedule, poller->calendar, &recurrence))
        return;
    epoch_micros next =
        claim->next_due != CIVIL_NEVER
            ? claim->next_due
            : recurrence_next(&recurrence, claim->slot, claim->claimed_at, now, &missed);
    if (next == CIVIL_NEVER) return;
    if (waits_to_retry) {
        /* A fixed delay has no next occurrence until this one is over. */
        if (recurrence.kind == LSCHED_FIXED_DELAY || time_after(now, claim->delay) < next) return;
        poller_log(poller, true,
                   "gives up on an occurrence of job %" PRId64
                   " for \"%s\": the next is due before its retry",
                   claim->id, claim->handler->name);
        claim->ack = ACK_DEAD;
    }
    claim->next_slot = next;
    claim->missed = missed;
}

/* A job that is kept leaves a copy if it recurs, since its row is needed for the next occurrence.
 */
static bool needs(const struct claim *claim, enum sql statement) {
    bool recurs = claim->next_slot != CIVIL_NEVER, is_dead = claim->ack == ACK_DEAD;
    bool is_done = claim->ack == ACK_DONE;
    bool is_kept = !claim->dead_job && (is_dead || (is_done && claim->keep && !claim->is_skipped));
    bool is_removed = (is_done || is_dead) && !is_kept && !recurs;
    switch (statement) {
    case SQL_REPORT_DEATH: return is_dead && is_kept && claim->reports_death;
    case SQL_COPY: return is_kept && recurs;
    case SQL_LEAVE_BATCH: return is_removed && claim->is_in_batch;
    case SQL_FINISH: return is_removed;
    case SQL_END: return is_kept && !recurs;
    case SQL_RECUR: return recurs;
    case SQL_POSTPONE: return !is_done && !is_dead && claim->ack != ACK_UNCLAIM;
    default: return claim->ack == ACK_UNCLAIM;
    }
}

static int64_t attempts_made(const struct claim *claim) {
    bool counts = claim->ack == ACK_DONE || claim->ack == ACK_RETRY || claim->ack == ACK_DEAD;
    return claim->attempt - (claim->is_dead_lettered || !counts);
}

/* ---- Recording ---- */

static struct datum time_if(bool condition, epoch_micros time) {
    return condition ? datum_integer(time) : datum_text(NULL);
}

static void bind(const struct claim_query *query, struct claim *claim, struct datum *arguments) {
    SET_ARGUMENTS(arguments, datum_integer(claim->id), datum_integer(claim->fence));
    if (query->statement == SQL_FINISH) return;
    struct datum *rest = arguments + 2, now = datum_integer(query->time);
    struct datum attempts = datum_integer(attempts_made(claim)),
                 lapses = datum_integer(claim->lapses);
    struct datum waiting = datum_integer(claim->lapses ? JOB_LAPSED : JOB_PENDING);
    struct datum error = datum_text(claim->error), result = datum_text(claim->result);
    bool is_done = claim->ack == ACK_DONE;
    switch (query->statement) {
    case SQL_REPORT_DEATH: /* its claim will count one attempt more */
        SET_ARGUMENTS(rest, datum_integer(attempts.integer - 1), error, now);
        break;
    case SQL_COPY:
    case SQL_END:
        SET_ARGUMENTS(rest, datum_integer(is_done ? JOB_DONE : JOB_DEAD), attempts, error, result,
                      now, time_if(is_done, time_after(query->time, claim->keep)));
        break;
    case SQL_LEAVE_BATCH: SET_ARGUMENTS(rest, now); break;
    case SQL_RECUR: SET_ARGUMENTS(rest, datum_integer(claim->next_slot), now, result); break;
    case SQL_POSTPONE: /* a null error leaves the last one, and an empty one clears it */
        SET_ARGUMENTS(rest, waiting, attempts, lapses, datum_integer(claim->slot),
                      time_if(claim->ack != ACK_RELEASE, time_after(query->time, claim->delay)),
                      claim->ack == ACK_SNOOZE ? datum_text("") : error);
        break;
    default:
        SET_ARGUMENTS(rest, waiting, attempts, lapses,
                      time_if(claim->in_doubt, claim->first_lease));
    }
}

/* Adds the jobs that it changed to `recorded`. */
static bool run_statements(struct queue_db *db, struct claim_array claims, size_t *recorded) {
    struct claim_query query = {db, .needs = needs, .bind = bind, .time = queue_db_now(db)};
    for (query.statement = SQL_REPORT_DEATH; query.statement <= SQL_UNCLAIM; query.statement++) {
        bool inserts = query.statement <= SQL_COPY;
        if (!claim_query_run(&query, claims)) {
            /* This is how SQLite says that the ids are used up. */
            if (inserts && db->connection->failure == FAILURE_FULL)
                db->connection->failure = FAILURE_REJECTED;
            return false;
        }
        if (query.statement >= SQL_FINISH) *recorded += query.changed;
    }
    return true;
}

static bool record(struct poller *poller, struct claim_array claims) {
    struct queue_db *db = poller->db;
    bool needs_clock = false, any_may_go_on = false, any_lapsed = false, any_in_batch = false;
    size_t overdue = 0, recorded = 0;
    lsched_nanos instant = nanos_now();
    for (size_t i = 0; i < claims.count; i++) {
        const struct claim *claim = claims.items[i];
        any_may_go_on |= claim->ack != ACK_DONE || claim->schedule || claim->is_in_batch;
        needs_clock |= any_may_go_on || claim->keep;
        any_in_batch |= claim->is_in_batch;
        any_lapsed |= claim->lapses > 0;
        overdue += !claim->lost && !claim->in_doubt && claim->expires <= instant;
    }
    /* Without turns, hosts could count in two batches in opposite orders, and deadlock. */
    if (!queue_db_begin_shared(db) || (any_in_batch && !queue_db_do(db, SQL_TAKE_TURN)) ||
        (needs_clock && !queue_db_read_clock(db)))
        return false;
    epoch_micros now = queue_db_now(db);
    for (size_t i = 0; i < claims.count; i++) find_next_slot(poller, claims.items[i], now);
    if (!run_statements(db, claims, &recorded) || !locks_release(poller, claims, &any_may_go_on) ||
        (any_may_go_on && !queue_db_do(db, SQL_NOTIFY)))
        return false;

    size_t refused = claims.count - recorded;
    if (overdue && refused)
        poller_log(poller, true, "lost its lease on %zu of its jobs to another host",
                   refused < overdue ? refused : overdue);
    if (any_may_go_on) poller_notice_change(poller);
    if (any_lapsed) dequeue_retry_lapsed(poller);
    return true;
}

bool ack_record(struct poller *poller, const struct claims *claims) {
    if (!claims->first) return true;
    struct claim_array array = {malloc(claims->count * sizeof *array.items), 0};
    if (!array.items) return queue_db_fail_for_memory(poller->db);
    for (struct claim *claim = claims->first; claim; claim = claim->next)
        array.items[array.count++] = claim;
    bool recorded = record(poller, array);
    free((void *)array.items);
    return recorded;
}

/* ---- A row that the database rejects ---- */

static bool commit(struct poller *poller, const struct claims *claims) {
    return ack_record(poller, claims) && connection_commit(poller->db->connection);
}

/* The job is left dead where it is; or, if that is rejected too, to its lease. */
static bool record_one(struct poller *poller, const struct claims *one) {
    const struct connection *connection = poller->db->connection;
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
    if (commit(poller, one)) return true;
    if (connection->failure != FAILURE_REJECTED) return false;
    claim->reports_death = false;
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

/* Choosing what to claim.
 *
 * When a host dies, every job that it held lapses, and only one of them may be to blame. So a lapse
 * does not count against a job's retries. Lapsed jobs are claimed only for consumers that are free,
 * and the attempt that could be a job's last is made with no other lapsed job running here. Only if
 * that lapses too is the job dead. */
#include "core/queue/poller.h"

#include "core/base/nanos.h"
#include "core/queue/packed_strings.h"

#include <inttypes.h>
#include <stdlib.h>

/* Jobs that are due and cannot be claimed are in somebody else's transaction. */
#define CONTENDED_PAUSE (5 * LSCHED_MILLISECOND)

/* ---- Looking ahead ---- */

static bool needs_peek(const struct handler *handler) {
    return handler->needs_peek && handler->room > 0;
}

struct peek {
    struct store *store;
    struct handler *to_bind, *to_read;
};

static struct handler *next_to_peek(struct handler **cursor) {
    while (!needs_peek(*cursor)) *cursor = (*cursor)->next;
    struct handler *handler = *cursor;
    *cursor = handler->next;
    return handler;
}

static void bind_peek(void *context, size_t index, struct datum *arguments) {
    (void)index;
    arguments[0] = datum_text(next_to_peek(&((struct peek *)context)->to_bind)->name);
}

/* The next sweep looks again, so nothing further off matters. */
static lsched_nanos instant_of(struct datum due, epoch_micros now) {
    if (due.type == DATUM_NULL || due.integer > now + CIVIL_HOUR * CIVIL_MICROS)
        return LSCHED_NEVER;
    return due.integer <= now ? 0 : nanos_now() + (due.integer - now) * LSCHED_MICROSECOND;
}

static void read_peek(void *context, size_t index, const struct datum *columns) {
    (void)index;
    struct peek *peek = context;
    struct handler *handler = next_to_peek(&peek->to_read);
    store_set_clock(peek->store, columns[0].integer);
    handler->pending.due = instant_of(columns[1], columns[0].integer);
    handler->lapsed.due = instant_of(columns[2], columns[0].integer);
    handler->needs_peek = false;
}

bool dequeue_peek(struct poller *poller) {
    struct handler *first = poller->prefetch->handlers;
    struct peek peek = {poller->store, first, first};
    struct query query = {.bind = bind_peek, .on_row = read_peek, .context = &peek};
    for (const struct handler *each = first; each; each = each->next)
        query.times += needs_peek(each);
    return store_run(poller->store, SQL_PEEK, &query);
}

static lsched_nanos earliest_claim(struct next_due next_due) {
    return next_due.due > next_due.not_before ? next_due.due : next_due.not_before;
}

static lsched_nanos earliest_lapsed_claim(const struct poller *poller,
                                          const struct handler *handler) {
    return poller->demand.last_attempts_out ? LSCHED_NEVER : earliest_claim(handler->lapsed);
}

lsched_nanos dequeue_next(const struct poller *poller) {
    lsched_nanos next = LSCHED_NEVER, now = nanos_now();
    for (const struct handler *each = poller->prefetch->handlers; each; each = each->next) {
        if (each->room == 0) continue;
        if (each->needs_peek) return 0;
        lsched_nanos lapsed = earliest_lapsed_claim(poller, each);
        if (lapsed > now)
            next = nanos_min(next, nanos_min(lapsed, earliest_claim(each->pending)));
        else if (each->free_consumers > 0)
            return 0;
    }
    return next;
}

/* ---- Claiming ---- */

enum { CLAIM_FAILED = -1 };

struct claimed_rows {
    struct claim *claims[MAX_BATCH];
    size_t count;
    bool incomplete;
};

/* Another program may have stored anything. */
static int64_t within(struct datum column, int64_t least, int64_t most) {
    return column.integer < least ? least : column.integer > most ? most : column.integer;
}

static void keep_claim(void *context, size_t index, const struct datum *columns) {
    (void)index;
    enum { ID, FENCE, ATTEMPTS, LAPSES, SLOT, DATA, KEY, SCHEDULE, JUST_LAPSED, LEASE };
    struct claimed_rows *rows = context;
    struct claim *claim =
        malloc(sizeof *claim + packed_string_size(columns[DATA].text) +
               packed_string_size(columns[KEY].text) + packed_string_size(columns[SCHEDULE].text));
    rows->incomplete |= !claim;
    if (!claim) return;
    *claim = (struct claim){
        .id = columns[ID].integer,
        .fence = columns[FENCE].integer,
        .attempt = columns[ATTEMPTS].integer,
        .lapses = within(columns[LAPSES], 0, INT32_MAX),
        .slot = within(columns[SLOT], CIVIL_FIRST * CIVIL_MICROS, CIVIL_LAST * CIVIL_MICROS),
        .first_lease = columns[LEASE].integer,
        .has_just_lapsed = columns[JUST_LAPSED].integer};
    char *space = claim->strings;
    claim->data = packed_string_copy(&space, columns[DATA].text);
    claim->key = packed_string_copy(&space, columns[KEY].text);
    claim->schedule = packed_string_copy(&space, columns[SCHEDULE].text);
    rows->claims[rows->count++] = claim;
}

static int in_due_order(const void *left, const void *right) {
    const struct claim *a = *(struct claim *const *)left, *b = *(struct claim *const *)right;
    if (a->slot != b->slot) return a->slot < b->slot ? -1 : 1;
    return a->id < b->id ? -1 : 1;
}

static bool dead_letter(struct poller *poller, const struct handler *handler, struct claim *claim,
                        const char *why) {
    poller_log(poller, true, "gives up on job %" PRId64 " for \"%s\": %s", claim->id, handler->name,
               why);
    claim->ack = ACK_DEAD;
    claim->is_dead_lettered = true;
    claim->error = strdup(why);
    return false;
}

/* If not, this sets its ack. */
static bool may_run(struct poller *poller, const struct handler *handler, struct claim *claim) {
    struct recurrence recurrence;
    if (claim->has_just_lapsed && claim->lapses > 1 && claim->attempt > handler->attempts)
        return dead_letter(poller, handler, claim, DB_HOST_KEPT_DYING);
    if (!claim->schedule) return true;
    if (!recurrence_parse(claim->schedule, poller->calendar, &recurrence))
        return dead_letter(
            poller, handler, claim,
            "its schedule is not valid, or needs a time zone or the calendar module");
    claim->ack = ACK_DONE;
    claim->is_skipped =
        claim->attempt <= 1 && recurrence_skips(&recurrence, claim->slot, claim->claimed_at);
    return !claim->is_skipped;
}

/* Claims pending jobs or, with SQL_CLAIM_LAPSED, lapsed ones that have had at most `most_attempts`.
 * Returns how many, or CLAIM_FAILED. */
static int claim(struct poller *poller, struct handler *handler, enum sql statement, size_t limit,
                 int64_t most_attempts) {
    struct claimed_rows rows;
    rows.count = rows.incomplete = false;
    if (limit > MAX_BATCH) limit = MAX_BATCH;
    lsched_nanos lease = poller->lease, expires = nanos_after(nanos_now(), lease);
    struct query query = {.arguments = {datum_integer(lease / LSCHED_MICROSECOND),
                                        datum_text(handler->name), datum_integer((int64_t)limit),
                                        datum_integer(most_attempts)},
                          .on_row = keep_claim,
                          .context = &rows};
    bool claimed = connection_begin(poller->store->connection) &&
                   store_run(poller->store, statement, &query) &&
                   (!rows.incomplete ||
                    connection_fail(poller->store->connection, lsched_strerror(LSCHED_NO_MEMORY)));
    qsort((void *)rows.claims, rows.count, sizeof *rows.claims, in_due_order);
    epoch_micros now = store_now(poller->store);
    for (size_t i = 0; i < rows.count; i++) {
        struct claim *each = rows.claims[i];
        each->handler = handler;
        each->claimed_at = now;
        each->expires = expires;
        each->is_last_attempt = each->lapses > 0 && each->attempt >= handler->attempts;
        bool runs = !claimed || may_run(poller, handler, each);
        claims_add(runs ? &handler->claimed : &poller->undelivered, each);
        poller->demand.lapsed_out += runs && each->lapses > 0;
        poller->demand.last_attempts_out += runs && each->is_last_attempt;
    }
    handler->needs_peek |= rows.count < limit;
    return claimed ? (int)rows.count : CLAIM_FAILED;
}

static bool claim_lapsed(struct poller *poller, struct handler *handler) {
    int count =
        claim(poller, handler, SQL_CLAIM_LAPSED, handler->free_consumers, handler->attempts - 2);
    if (count == 0 && poller->demand.lapsed_out > 0)
        handler->lapsed.not_before = LSCHED_NEVER; /* until one of those is recorded */
    else if (count == 0 && (count = claim(poller, handler, SQL_CLAIM_LAPSED, 1, INT64_MAX)) == 0)
        handler->lapsed.not_before = nanos_now() + CONTENDED_PAUSE;
    return count != CLAIM_FAILED;
}

static bool claim_pending(struct poller *poller, struct handler *handler) {
    int count = claim(poller, handler, SQL_CLAIM, handler->room, 0);
    if (count == 0) handler->pending.not_before = nanos_now() + CONTENDED_PAUSE;
    return count != CLAIM_FAILED;
}

bool dequeue_claim(struct poller *poller) {
    lsched_nanos now = nanos_now();
    bool claimed = true;
    for (struct handler *each = poller->prefetch->handlers; each && claimed; each = each->next) {
        if (each->room == 0) continue;
        if (earliest_lapsed_claim(poller, each) <= now)
            claimed = each->free_consumers == 0 || claim_lapsed(poller, each);
        else if (earliest_claim(each->pending) <= now)
            claimed = claim_pending(poller, each);
    }
    return claimed;
}

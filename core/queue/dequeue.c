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

enum { OTHER_HOSTS_NAMES = 20 }; /* how many a search allows for */

/* ---- Looking ahead ---- */

static bool needs_peek(const struct handler *handler) {
    return handler->needs_peek && handler->room > 0;
}

struct peek {
    struct queue_db *db;
    struct handler *to_bind, *to_read;
};

static struct handler *next_to_peek(struct handler **cursor) {
    while (!needs_peek(*cursor)) *cursor = (*cursor)->next_active;
    struct handler *handler = *cursor;
    *cursor = handler->next_active;
    return handler;
}

static void bind_peek(void *context, size_t index, struct datum *arguments) {
    (void)index;
    arguments[1] = datum_text(next_to_peek(&((struct peek *)context)->to_bind)->name);
}

static lsched_nanos instant_of(const struct queue_db *db, struct datum due) {
    return due.type == DATUM_NULL ? LSCHED_NEVER : queue_db_deadline(db, due.integer);
}

static void read_peek(void *context, size_t index, const struct datum *columns) {
    (void)index;
    struct peek *peek = context;
    struct handler *handler = next_to_peek(&peek->to_read);
    queue_db_set_clock(peek->db, columns[0].integer);
    handler->pending.due = instant_of(peek->db, columns[1]);
    handler->lapsed.due = instant_of(peek->db, columns[2]);
    if (handler->lapsed.due == LSCHED_NEVER) handler->lapsed.not_before = 0;
    handler->needs_peek = false;
}

struct search {
    struct prefetch *prefetch;
    size_t names_left;
};

static void read_name(void *context, size_t index, const struct datum *columns) {
    (void)index;
    struct search *search = context;
    prefetch_expect_jobs(search->prefetch, columns[0].text);
    search->names_left--;
}

/* Activates the handlers that have jobs. If the queue has more names than this host, it is quicker
 * to peek for each of ours. */
static bool search_handlers(struct poller *poller) {
    struct prefetch *prefetch = poller->prefetch;
    struct search search = {prefetch, prefetch->handler_count + OTHER_HOSTS_NAMES};
    struct query query = {.arguments = {datum_integer((int64_t)search.names_left)},
                          .on_row = read_name,
                          .context = &search};
    if (!queue_db_run(poller->db, SQL_HANDLERS, &query)) return false;
    poller->needs_search = false;
    if (search.names_left > 0) return true;
    for (const struct handler *each = prefetch->handlers; each; each = each->next)
        prefetch_expect_jobs(prefetch, each->name);
    return true;
}

bool dequeue_peek(struct poller *poller) {
    if (poller->needs_search && !search_handlers(poller)) return false;
    struct handler *first = poller->prefetch->active;
    struct peek peek = {poller->db, first, first};
    struct query query = {.arguments = {queue_db_clock(poller->db)},
                          .bind = bind_peek,
                          .on_row = read_peek,
                          .context = &peek};
    for (const struct handler *each = first; each; each = each->next_active)
        query.times += needs_peek(each);
    return queue_db_run(poller->db, SQL_PEEK, &query);
}

void dequeue_retry_lapsed(struct poller *poller) {
    for (struct handler *each = poller->prefetch->active; each; each = each->next_active)
        each->lapsed.not_before = 0;
}

static lsched_nanos earliest_claim(struct next_due next_due) {
    return next_due.due > next_due.not_before ? next_due.due : next_due.not_before;
}

static lsched_nanos earliest_lapsed_claim(const struct poller *poller,
                                          const struct handler *handler) {
    return poller->demand.last_attempts_out ? LSCHED_NEVER : earliest_claim(handler->lapsed);
}

lsched_nanos dequeue_next(const struct poller *poller, const struct handler *handler) {
    if (handler->room == 0) return LSCHED_NEVER;
    if (handler->needs_peek) return 0;
    lsched_nanos next = earliest_lapsed_claim(poller, handler);
    if (next > queue_db_instant(poller->db))
        next = nanos_min(next, earliest_claim(handler->pending));
    else if (handler->free_consumers == 0)
        return LSCHED_NEVER;
    return next > handler->rate_allows_at ? next : handler->rate_allows_at;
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
    enum { ID, FENCE, ATTEMPTS, LAPSES, SLOT, LEASE, PRIORITY, DATA, KEY, SCHEDULE, SERIAL };
    enum { JUST_LAPSED = SERIAL + 1, BATCH, DETAILS };
    struct claimed_rows *rows = context;
    size_t size = sizeof(struct claim);
    for (int i = DATA; i <= SERIAL; i++) size += packed_string_size(columns[i].text);
    struct claim *claim = malloc(size);
    rows->incomplete |= !claim;
    if (!claim) return;
    *claim = (struct claim){
        .id = columns[ID].integer,
        .fence = columns[FENCE].integer,
        .attempt = columns[ATTEMPTS].integer,
        .lapses = within(columns[LAPSES], 0, INT32_MAX),
        .priority = columns[PRIORITY].integer,
        .slot = within(columns[SLOT], CIVIL_FIRST * CIVIL_MICROS, CIVIL_LAST * CIVIL_MICROS),
        .next_due = CIVIL_NEVER,
        .has_details = columns[DETAILS].type != DATUM_NULL,
        .is_in_batch = columns[BATCH].type != DATUM_NULL,
        .first_lease = columns[LEASE].integer,
        .has_just_lapsed = columns[JUST_LAPSED].integer};
    const char **texts[] = {&claim->data, &claim->key, &claim->schedule, &claim->serial};
    char *space = claim->strings;
    for (int i = DATA; i <= SERIAL; i++)
        *texts[i - DATA] = packed_string_copy(&space, columns[i].text);
    rows->claims[rows->count++] = claim;
}

static bool has_details(const struct claim *claim, enum sql statement) {
    (void)statement;
    return claim->has_details;
}

static void bind_claim(const struct claim_query *query, struct claim *claim,
                       struct datum *arguments) {
    (void)query;
    SET_ARGUMENTS(arguments, datum_integer(claim->id), datum_integer(claim->first_lease));
}

static void keep_details(struct claim *claim, const struct datum *columns) {
    enum { DEAD_JOB, FORMER_KEY, RESULT, NEXT_DUE, SUCCEEDED, DIED, CANCELLED, SERIAL };
    if (columns[NEXT_DUE].type) claim->next_due = columns[NEXT_DUE].integer;
    claim->completes_batch = columns[SUCCEEDED].type != DATUM_NULL;
    claim->batch = (struct batch_counts){columns[SUCCEEDED].integer, columns[DIED].integer,
                                         columns[CANCELLED].integer};
    if (!(claim->dead_job = columns[DEAD_JOB].integer)) return;
    if (columns[FORMER_KEY].text) claim->former_key = strdup(columns[FORMER_KEY].text);
    if (columns[SERIAL].text) claim->former_serial = strdup(columns[SERIAL].text);
    if (columns[RESULT].text) claim->cause_of_death = strdup(columns[RESULT].text);
}

static int in_running_order(const void *left, const void *right) {
    const struct claim *a = *(struct claim *const *)left, *b = *(struct claim *const *)right;
    if (a->priority != b->priority) return a->priority > b->priority ? -1 : 1;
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

/* Sets the ack of a claim that may not run. */
static bool may_run(struct poller *poller, const struct handler *handler, struct claim *claim) {
    struct recurrence recurrence;
    if (claim->has_just_lapsed && claim->lapses > 1 && claim->attempt > handler->options.attempts)
        return dead_letter(poller, handler, claim, HOST_KEPT_DYING);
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

static void sort_out(struct poller *poller, struct handler *handler, struct claim *claim) {
    if (claim->parked) {
        claim_free(claim);
        return;
    }
    bool runs = may_run(poller, handler, claim);
    claims_add(runs ? &handler->claimed : &poller->undelivered, claim);
    poller->demand.lapsed_out += runs && claim->lapses > 0;
    poller->demand.last_attempts_out += runs && claim->is_last_attempt;
}

/* Claims pending jobs or, with SQL_CLAIM_LAPSED, lapsed ones that have had at most `most_attempts`.
 * Returns how many, parked ones included, or CLAIM_FAILED. */
static int claim(struct poller *poller, struct handler *handler, enum sql statement, size_t limit,
                 int64_t most_attempts) {
    struct queue_db *db = poller->db;
    struct claimed_rows rows;
    rows.count = rows.incomplete = false;
    if (limit > MAX_BATCH) limit = MAX_BATCH;
    lsched_nanos expires = lease_expiry(poller, nanos_now());
    struct query query = {.arguments = {queue_db_clock(db),
                                        datum_integer(poller->lease / LSCHED_MICROSECOND),
                                        datum_text(handler->name), datum_integer((int64_t)limit),
                                        datum_integer(most_attempts)},
                          .on_row = keep_claim,
                          .context = &rows};
    bool claimed = queue_db_begin_shared(db) && locks_expect(poller, handler) &&
                   queue_db_run(db, statement, &query) &&
                   (!rows.incomplete || queue_db_fail_for_memory(db));
    qsort((void *)rows.claims, rows.count, sizeof *rows.claims, in_running_order);
    epoch_micros now = queue_db_now(db);
    for (size_t i = 0; i < rows.count; i++) {
        struct claim *each = rows.claims[i];
        each->handler = handler;
        each->claimed_at = now;
        each->expires = expires;
        each->keep = handler->options.keep;
        each->reports_death = handler->options.reports_death;
        each->is_last_attempt = each->lapses > 0 && each->attempt >= handler->options.attempts;
    }
    struct claim_array claims = {rows.claims, rows.count};
    struct claim_query mark = {db, SQL_MARK_CLAIMED, .bind = bind_claim};
    struct claim_query details = {db, SQL_DETAILS, has_details, bind_claim, .on_row = keep_details};
    claimed = claimed && claim_query_run(&mark, claims) && claim_query_run(&details, claims) &&
              locks_take(poller, handler, claims);
    for (size_t i = 0; i < rows.count; i++) {
        if (claimed)
            sort_out(poller, handler, rows.claims[i]);
        else
            claim_free(rows.claims[i]);
    }
    handler->needs_peek |= rows.count < limit;
    return claimed ? (int)rows.count : CLAIM_FAILED;
}

static bool claim_lapsed(struct poller *poller, struct handler *handler, size_t limit) {
    int count = claim(poller, handler, SQL_CLAIM_LAPSED, limit, handler->options.attempts - 2);
    if (count == 0 && poller->demand.lapsed_out > 0)
        handler->lapsed.not_before = LSCHED_NEVER; /* until one of those is recorded */
    else if (count == 0 && (count = claim(poller, handler, SQL_CLAIM_LAPSED, 1, INT64_MAX)) == 0)
        handler->lapsed.not_before = queue_db_instant(poller->db) + CONTENDED_PAUSE;
    return count != CLAIM_FAILED;
}

static bool claim_pending(struct poller *poller, struct handler *handler, size_t limit) {
    int count = claim(poller, handler, SQL_CLAIM, limit, 0);
    if (count == 0) handler->pending.not_before = queue_db_instant(poller->db) + CONTENDED_PAUSE;
    return count != CLAIM_FAILED;
}

static bool claim_if_due(struct poller *poller, struct handler *handler, lsched_nanos now) {
    bool lapsed = earliest_lapsed_claim(poller, handler) <= now;
    size_t limit = lapsed ? handler->free_consumers : handler->room;
    if (!handler->room || !limit || handler->rate_allows_at > now ||
        (!lapsed && earliest_claim(handler->pending) > now))
        return true;
    struct allowance allowance;
    if (!rate_check(poller, handler, &allowance)) return false;
    if (limit > allowance.starts) limit = allowance.starts;
    return !limit || ((lapsed ? claim_lapsed : claim_pending)(poller, handler, limit) &&
                      rate_spend(poller, handler, allowance));
}

bool dequeue_claim(struct poller *poller) {
    lsched_nanos now = queue_db_instant(poller->db);
    for (struct handler *each = poller->prefetch->active; each; each = each->next_active)
        if (!claim_if_due(poller, each, now)) return false;
    return true;
}

/* Keeping jobs with one key, or one serial value, from running at once.
 *
 * A claim takes a row of sched_locks for each. The row has a lease of its own, so it outlasts a job
 * that is cancelled or replaced while it runs. A claim that finds its lock taken is parked: its job
 * leaves the index that claims read, until the lock's release wakes it.
 *
 * The due jobs of one serial value and one handler are a line. Only its head need be awake, so a
 * long line costs other jobs nothing. A release wakes the next in its own line. If a claim has been
 * parked meanwhile the lock is marked as contended, and its release wakes every line of the value.
 * Triggers (schema.c) park a new job behind another, and wake the next when a head is removed.
 * A head that is parked for its key wakes the next too. Waking too many is safe, since they are
 * parked again.
 *
 * One host at a time changes locks (SQL_TAKE_TURN), so a release sees all that were parked for it.
 */
#include "core/queue/poller.h"

static bool is_for_key(enum sql statement) {
    return statement <= SQL_WAKE_KEY;
}

static const char *lock_name(const struct claim *claim, enum sql statement) {
    return is_for_key(statement) ? claim->key : claim->serial;
}

static bool has_lock(const struct claim *claim, enum sql statement) {
    return lock_name(claim, statement) && claim->parked == PARKED_NOT;
}

static bool has_lost_serial(const struct claim *claim, enum sql statement) {
    return lock_name(claim, statement) && claim->parked == PARKED_FOR_SERIAL;
}

static bool has_left_line(const struct claim *claim, enum sql statement) {
    return lock_name(claim, statement) && claim->parked == PARKED_FOR_KEY;
}

static bool is_found(const struct claim *claim, enum sql statement) {
    return has_lock(claim, statement) && claim->was_found;
}

static bool is_not_found(const struct claim *claim, enum sql statement) {
    return has_lock(claim, statement) && !claim->was_found;
}

static void bind(const struct claim_query *query, struct claim *claim, struct datum *arguments) {
    struct datum name = datum_text(lock_name(claim, query->statement)),
                 holder = datum_integer(claim->holder), time = datum_integer(query->time);
    switch (query->statement) {
    case SQL_LOCK_KEY:
    case SQL_LOCK_SERIAL:
        SET_ARGUMENTS(arguments, name, holder, datum_integer(claim->first_lease));
        break;
    case SQL_PARK_FOR_KEY:
    case SQL_PARK_FOR_SERIAL:
        SET_ARGUMENTS(arguments, name, holder, datum_integer(claim->id));
        break;
    case SQL_PARK_LINE:
    case SQL_WAKE_LINE:
        SET_ARGUMENTS(arguments, name, datum_text(claim->handler->name),
                      datum_integer(claim->priority), time);
        break;
    default: SET_ARGUMENTS(arguments, name, holder, time);
    }
}

static void note_found(struct claim *claim, const struct datum *columns) {
    (void)columns;
    claim->was_found = true;
}

/* Sets `was_found` for the claims whose statement gives a row. */
static bool run(struct claim_query *query, enum sql statement,
                bool (*needs)(const struct claim *, enum sql), struct claim_array claims) {
    query->statement = statement;
    query->needs = needs;
    return claim_query_run(query, claims);
}

static void forget_found(struct claim_array claims) {
    for (size_t i = 0; i < claims.count; i++) claims.items[i]->was_found = false;
}

static bool any_has_lock(struct claim_array claims) {
    for (size_t i = 0; i < claims.count; i++)
        if (has_lock(claims.items[i], SQL_LOCK_KEY) || has_lock(claims.items[i], SQL_LOCK_SERIAL))
            return true;
    return false;
}

static struct claim_query new_query(struct poller *poller) {
    return (struct claim_query){poller->db, .bind = bind, .on_row = note_found,
                                .time = queue_db_now(poller->db)};
}

/* ---- Taking ---- */

static bool lock_or_park(struct claim_query *query, enum sql lock, enum sql park,
                         struct claim_array claims) {
    if (!run(query, lock, has_lock, claims)) return false;
    if (query->changed == query->needed) return true;
    forget_found(claims);
    if (!run(query, park, has_lock, claims)) return false;
    for (size_t i = 0; i < claims.count; i++)
        if (claims.items[i]->was_found)
            claims.items[i]->parked = is_for_key(park) ? PARKED_FOR_KEY : PARKED_FOR_SERIAL;
    return true;
}

/* A claim also locks rows that it passes over. Waiting for our turn while holding those could
 * deadlock. */
bool locks_expect(struct poller *poller, const struct handler *handler) {
    return !handler->takes_locks || queue_db_do(poller->db, SQL_TAKE_TURN);
}

bool locks_take(struct poller *poller, struct handler *handler, struct claim_array claims) {
    bool has_turn = handler->takes_locks;
    if (claims.count == 0 || !(handler->takes_locks = any_has_lock(claims))) return true;
    for (size_t i = 0; i < claims.count; i++) claims.items[i]->holder = (int64_t)poller->holders++;
    struct claim_query query = new_query(poller);
    return (has_turn || queue_db_do(poller->db, SQL_TAKE_TURN)) &&
           lock_or_park(&query, SQL_LOCK_KEY, SQL_PARK_FOR_KEY, claims) &&
           run(&query, SQL_WAKE_LINE, has_left_line, claims) &&
           lock_or_park(&query, SQL_LOCK_SERIAL, SQL_PARK_FOR_SERIAL, claims) &&
           run(&query, SQL_UNLOCK_KEY, has_lost_serial, claims) &&
           run(&query, SQL_CONTEND, has_lost_serial, claims) &&
           run(&query, SQL_PARK_LINE, has_lost_serial, claims);
}

/* ---- Keeping ---- */

bool locks_renew(struct poller *poller, struct claim_array claims) {
    static const enum sql RENEWALS[] = {SQL_RENEW_KEY, SQL_RENEW_SERIAL};
    if (!any_has_lock(claims)) return true;
    if (!queue_db_do(poller->db, SQL_TAKE_TURN) || !queue_db_read_clock(poller->db)) return false;
    struct claim_query query = new_query(poller);
    query.time += poller->lease / LSCHED_MICROSECOND;
    for (size_t kind = 0; kind < sizeof RENEWALS / sizeof *RENEWALS; kind++) {
        forget_found(claims);
        if (!run(&query, RENEWALS[kind], has_lock, claims)) return false;
        for (size_t i = 0; i < claims.count; i++)
            if (is_not_found(claims.items[i], RENEWALS[kind])) claims.items[i]->lease = LEASE_TAKEN;
    }
    return true;
}

/* ---- Releasing ---- */

bool locks_release(struct poller *poller, struct claim_array claims, bool *woke) {
    if (!any_has_lock(claims)) return true;
    struct claim_query query = new_query(poller);
    forget_found(claims);
    if (!queue_db_do(poller->db, SQL_TAKE_TURN) || !run(&query, SQL_UNLOCK_KEY, has_lock, claims) ||
        !run(&query, SQL_UNLOCK_SERIAL, has_lock, claims) ||
        (query.changed < query.needed && !run(&query, SQL_UNLOCK_CONTENDED, has_lock, claims)))
        return false;
    if (!run(&query, SQL_WAKE_KEY, has_lock, claims)) return false;
    *woke |= query.changed > 0;
    if (!run(&query, SQL_WAKE_LINE, is_not_found, claims)) return false;
    *woke |= query.changed > 0;
    if (!run(&query, SQL_WAKE_LINES, is_found, claims)) return false;
    *woke |= query.changed > 0;
    return true;
}

bool locks_reap(struct poller *poller, bool *woke) {
    struct queue_db *db = poller->db;
    struct query query = {.arguments = {queue_db_clock(db)}};
    epoch_micros now;
    if (!queue_db_read_integer(db, SQL_HAS_OLD_LOCKS, &query, &now)) return false;
    query = (struct query){.arguments = {datum_integer(now)}};
    if (now && !(queue_db_do(db, SQL_TAKE_TURN) && queue_db_run(db, SQL_REAP_SERIALS, &query) &&
                 queue_db_run(db, SQL_REAP_LOCKS, &query)))
        return false;
    if (!queue_db_run(db, SQL_WAKE_FREE_KEYS, &query)) return false;
    *woke |= query.changed > 0;
    return true;
}

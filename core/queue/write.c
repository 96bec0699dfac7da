/* Storing a request's writes. It may be a second try, so nothing relies on what the first left. */
#include "core/queue/request.h"

#include <stdio.h>

/* One statement that took long would look like a silent server. */
enum { PURGED_AT_ONCE = 10000 };

/* ---- New jobs ---- */

static void bind_job(void *writes, size_t index, struct datum *arguments) {
    struct write *write = (struct write *)writes + index;
    write->result = 0;
    SET_ARGUMENTS(
        arguments + 1, datum_text(write->handler), datum_text(write->data), datum_text(write->key),
        datum_text(write->schedule), datum_integer(write->due),
        datum_integer(write->timing == DUE_AFTER), datum_integer(write->priority),
        datum_text(write->serial), write->batch ? datum_integer(write->batch) : datum_text(NULL),
        datum_integer(write->kind == WRITE_OPEN_BATCH ? JOB_WAITS_FOR_BATCH : JOB_PENDING));
}

static void keep_id(void *writes, size_t index, const struct datum *columns) {
    ((struct write *)writes)[index].result = columns[0].integer;
}

static bool insert(struct queue_db *db, enum sql statement, struct write *writes, size_t count) {
    struct query query = {.arguments = {queue_db_clock(db)},
                          .bind = bind_job,
                          .times = count,
                          .on_row = keep_id,
                          .context = writes};
    return queue_db_run(db, statement, &query);
}

static enum sql insertion_of(const struct write *write) {
    return !write->key ? SQL_PUT : write->keeps ? SQL_KEEP : SQL_REPLACE;
}

/* They have one kind of insertion. */
static bool put(struct queue_db *db, struct write *writes, size_t count) {
    if (!insert(db, insertion_of(writes), writes, count)) return false;
    for (size_t i = 0; i < count; i++) {
        if (writes[i].result || !writes[i].key) continue;
        char error[DB_TEXT_SIZE];
        snprintf(error, sizeof error,
                 "the key \"%.200s\" belongs to a recurring job; use another, or cancel that first",
                 writes[i].key);
        db->connection->db->failure = FAILURE_REJECTED;
        return connection_fail(db->connection, error);
    }
    return true;
}

/* A declaration that differs from the stored one finds its row locked, and replaces it. */
static bool declare(struct queue_db *db, struct write *write, struct calendar calendar) {
    if (write->timing == DUE_BY_SCHEDULE) {
        struct recurrence recurrence;
        if (!recurrence_parse(write->schedule, calendar, &recurrence))
            return connection_fail(db->connection, "the schedule cannot be stored");
        if (!queue_db_read_clock(db)) return false;
        write->due = recurrence_after(&recurrence, queue_db_now(db));
    }
    if (!insert(db, write->keeps ? SQL_KEEP : SQL_DECLARE, write, 1) ||
        !(write->result || insert(db, SQL_REPLACE, write, 1)))
        return false;
    /* One whose years have passed leaves no row, unless the stored one is still owed a run. */
    struct query drop = {.arguments = {datum_integer(write->result), datum_integer(CIVIL_NEVER)}};
    return write->due != CIVIL_NEVER || queue_db_run(db, SQL_DROP_IF_DUE, &drop);
}

/* ---- Stored jobs ---- */

static bool change(struct queue_db *db, struct write *write, enum sql statement,
                   struct query query) {
    if (!queue_db_run(db, statement, &query)) return false;
    write->result += query.changed;
    return true;
}

static bool cancel(struct queue_db *db, struct write *write) {
    if (!write->key)
        return change(db, write, SQL_CANCEL_ID,
                      (struct query){.arguments = {datum_integer(write->id)}});
    struct query query = {.arguments = {datum_text(write->key)}};
    return change(db, write, SQL_CANCEL_KEY, query) &&
           (write->result || change(db, write, SQL_CANCEL_FORMER_KEY, query));
}

static bool make_due(struct queue_db *db, struct write *write, enum sql statement,
                     struct datum which) {
    return change(db, write, statement, (struct query){.arguments = {queue_db_clock(db), which}}) &&
           (!write->result || queue_db_do(db, SQL_NOTIFY));
}

/* From the last state to the first, so that no job is woken only to be removed. */
static bool purge(struct queue_db *db, struct write *write, const enum job_state *states) {
    if (*states == JOB_STATES) return true;
    if (!purge(db, write, states + 1)) return false;
    struct query query = {.arguments = {datum_integer(*states), datum_text(write->handler),
                                        datum_integer(PURGED_AT_ONCE)}};
    for (int64_t before = -PURGED_AT_ONCE; write->result - before >= PURGED_AT_ONCE;) {
        before = write->result;
        if (!change(db, write, *states == JOB_WAITS_FOR_SERIAL ? SQL_PURGE_PARKED : SQL_PURGE,
                    query))
            return false;
    }
    return true;
}

/* ---- A request ---- */

struct writer {
    struct queue_db *db;
    struct calendar calendar;
    struct write *next, *end;
};

static bool write_until_closed(struct writer *writer, int64_t batch);

/* The batch's jobs are counted once they are in, since some may have been kept or replaced. */
static bool write_batch(struct writer *writer, struct write *open) {
    return put(writer->db, open, 1) && write_until_closed(writer, open->result) &&
           queue_db_run(writer->db, SQL_CLOSE_BATCH,
                        &(struct query){.arguments = {datum_integer(open->result)}});
}

/* Takes the one-shots that follow with it, which then need only one round trip. */
static bool write_one_shots(struct writer *writer, struct write *first) {
    for (; writer->next < writer->end && writer->next->kind == WRITE_PUT &&
           insertion_of(writer->next) == insertion_of(first);
         writer->next++)
        writer->next->batch = first->batch;
    return put(writer->db, first, (size_t)(writer->next - first));
}

static bool write_one(struct writer *writer, struct write *write) {
    struct queue_db *db = writer->db;
    switch (write->kind) {
    case WRITE_PUT: return write_one_shots(writer, write);
    case WRITE_DECLARE: return declare(db, write, writer->calendar);
    case WRITE_OPEN_BATCH: return write_batch(writer, write);
    case WRITE_CANCEL: return cancel(db, write);
    case WRITE_REVIVE:
        return write->key ? make_due(db, write, SQL_REVIVE_KEY, datum_text(write->key))
                          : make_due(db, write, SQL_REVIVE_ID, datum_integer(write->id));
    case WRITE_REVIVE_ALL: return make_due(db, write, SQL_REVIVE_ALL, datum_text(write->handler));
    case WRITE_TRIGGER: return make_due(db, write, SQL_TRIGGER, datum_text(write->key));
    default: return purge(db, write, job_states_within(write->state));
    }
}

static bool write_until_closed(struct writer *writer, int64_t batch) {
    while (writer->next < writer->end) {
        struct write *write = writer->next++;
        if (write->kind == WRITE_CLOSE_BATCH) break;
        write->result = 0;
        write->batch = write->kind == WRITE_DECLARE ? 0 : batch;
        if (!write_one(writer, write)) return false;
    }
    return true;
}

bool request_write(struct request *request, struct queue_db *db, struct calendar calendar) {
    struct writer writer = {db, calendar, request->writes, request->writes + request->count};
    return write_until_closed(&writer, 0);
}

/* ---- The transaction ----
 *
 * A poll and a request would lock the same rows in different orders, so a request that may need two
 * of a poll's rows first waits until no poll is open. One that only adds jobs holds no host up. */

static size_t count_writes(const struct request *request) {
    return request->kind == REQUEST_WRITE ? request->count : 0;
}

static bool names_a_job(const struct write *write) {
    return write->key || write->kind == WRITE_CANCEL;
}

static bool changes_unnamed_jobs(const struct write *write) {
    return write->kind == WRITE_TRIGGER ||
           (write->kind == WRITE_PURGE && write->state == JOB_PENDING);
}

struct lock_check {
    const struct write *next;
    bool is_only_write, needs_lock;
    bool joins_a_line; /* a new job with a serial value locks the job ahead of it */
};

static void bind_named_job(void *context, size_t index, struct datum *arguments) {
    (void)index;
    struct lock_check *check = context;
    while (!names_a_job(check->next)) check->next++;
    const struct write *write = check->next++;
    SET_ARGUMENTS(arguments, datum_text(write->key ? write->key : ""), datum_integer(write->id),
                  datum_integer(check->is_only_write));
}

static void note_needs_lock(void *check, size_t index, const struct datum *columns) {
    (void)index, (void)columns;
    ((struct lock_check *)check)->needs_lock = true;
}

static bool check_request(const struct request *request, struct queue_db *db,
                          struct lock_check *check) {
    struct query query = {.bind = bind_named_job, .on_row = note_needs_lock, .context = check};
    check->next = request->writes;
    for (size_t i = 0; i < count_writes(request); i++) {
        query.times += names_a_job(&request->writes[i]);
        check->joins_a_line |= request->writes[i].serial != NULL;
        check->needs_lock |= changes_unnamed_jobs(&request->writes[i]);
    }
    return check->needs_lock || queue_db_run(db, SQL_NEEDS_LOCK, &query);
}

bool request_begin_writes(const struct request *requests, struct queue_db *db) {
    size_t writes = 0;
    for (const struct request *each = requests; each; each = request_next(each))
        writes += count_writes(each);
    struct lock_check check = {.is_only_write = writes == 1};
    for (const struct request *each = requests; each; each = request_next(each))
        if (!check_request(each, db, &check)) return false;
    if (check.needs_lock) return connection_begin(db->connection) && queue_db_do(db, SQL_LOCK_JOBS);
    if (check.joins_a_line && writes > 1) return queue_db_begin_shared(db);
    bool is_one_statement =
        writes == 1 && !request_next(requests) && requests->writes->kind == WRITE_PUT;
    return writes == 0 || is_one_statement || connection_begin(db->connection);
}

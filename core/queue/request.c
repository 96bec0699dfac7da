#include "core/queue/request.h"

#include "core/base/thread.h"
#include "core/queue/packed_strings.h"

#include <stdio.h>
#include <stdlib.h>

struct request *request_new(enum request_kind kind) {
    struct request *request = malloc(sizeof *request);
    if (request)
        *request = (struct request){.kind = kind,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .ended = PTHREAD_COND_INITIALIZER,
                                    .references = 1};
    return request;
}

bool request_add(struct request *request, struct write write) {
    if (request->count == request->capacity) {
        size_t capacity = request->capacity * 2 + 1;
        struct write *writes = realloc(request->writes, capacity * sizeof *writes);
        if (!writes) return false;
        request->writes = writes;
        request->capacity = capacity;
    }
    char *space = write.strings =
        malloc(packed_string_size(write.handler) + packed_string_size(write.data) +
               packed_string_size(write.key) + packed_string_size(write.schedule) + 1);
    if (!space) return false;
    write.handler = packed_string_copy(&space, write.handler);
    write.data = packed_string_copy(&space, write.data);
    write.key = packed_string_copy(&space, write.key);
    write.schedule = packed_string_copy(&space, write.schedule);
    request->writes[request->count++] = write;
    return true;
}

void request_truncate(struct request *request, size_t count) {
    while (request->count > count) free(request->writes[--request->count].strings);
}

/* ---- Between its maker and the queue ---- */

static void drop_reference(struct request *request) {
    if (--request->references > 0) return;
    request_truncate(request, 0);
    free(request->writes);
    for (struct listed *job = request->listed, *next; job; job = next) {
        next = job->next;
        free(job);
    }
    pthread_cond_destroy(&request->ended);
    pthread_mutex_destroy(&request->lock);
    free(request);
}

bool request_await(struct request *request, lsched_nanos deadline) {
    pthread_mutex_lock(&request->lock);
    while (!request->done && thread_await(&request->ended, &request->lock, deadline)) continue;
    pthread_mutex_unlock(&request->lock);
    return request->done;
}

void request_notify(struct request *request, void (*on_done)(void *context), void *context) {
    pthread_mutex_lock(&request->lock);
    request->on_done = on_done;
    request->context = context;
    if (on_done && request->done) on_done(context);
    pthread_mutex_unlock(&request->lock);
}

void request_release(struct request *request) {
    if (!request) return;
    request_notify(request, NULL, NULL);
    drop_reference(request);
}

void request_finish(struct request *request, const char *error) {
    if (error) snprintf(request->error, sizeof request->error, "%s", error);
    pthread_mutex_lock(&request->lock);
    request->done = true;
    if (request->on_done) request->on_done(request->context);
    pthread_mutex_unlock(&request->lock);
    pthread_cond_signal(&request->ended);
    drop_reference(request);
}

/* ---- Writing ---- */

static void bind_job(void *writes, size_t index, struct datum *arguments) {
    const struct write *write = (struct write *)writes + index;
    arguments[0] = datum_text(write->handler);
    arguments[1] = datum_text(write->data);
    arguments[2] = datum_text(write->key);
    arguments[3] = datum_text(write->schedule);
    arguments[4] = datum_integer(write->due);
    arguments[5] = datum_integer(write->timing == DUE_AFTER);
}

static void keep_id(void *writes, size_t index, const struct datum *columns) {
    ((struct write *)writes)[index].result = columns[0].integer;
}

static bool put(struct store *store, enum sql statement, struct write *writes, size_t count) {
    return store_run(
        store, statement,
        &(struct query){.bind = bind_job, .times = count, .on_row = keep_id, .context = writes});
}

/* A declaration that differs from the stored one finds its row locked, and replaces it. */
static bool declare(struct store *store, struct write *write, struct calendar calendar) {
    if (write->timing == DUE_BY_SCHEDULE) {
        struct recurrence recurrence;
        if (!recurrence_parse(write->schedule, calendar, &recurrence))
            return connection_fail(store->connection, "the schedule cannot be stored");
        if (!store_read_clock(store)) return false;
        write->due = recurrence_after(&recurrence, store_now(store));
    }
    write->result = 0; /* this may be a second try */
    if (!put(store, SQL_DECLARE, write, 1) || !(write->result || put(store, SQL_PUT, write, 1)))
        return false;
    /* One whose years have passed leaves no row, unless the stored one is still owed a run. */
    struct query drop = {.arguments = {datum_integer(write->result), datum_integer(CIVIL_NEVER)}};
    return write->due != CIVIL_NEVER || store_run(store, SQL_DROP_IF_DUE, &drop);
}

static bool cancel_or_revive(struct store *store, struct write *write) {
    struct query query = {
        .arguments = {write->key ? datum_text(write->key) : datum_integer(write->id)}};
    if (!store_run(store, write->statement, &query)) return false;
    write->result = query.changed;
    return write->statement < SQL_REVIVE_ID || store_do(store, SQL_NOTIFY);
}

bool request_write(struct request *request, struct store *store, struct calendar calendar,
                   bool alone) {
    if (request->count == 0) return true;
    bool is_one_statement = request->count == 1 && request->writes->statement == SQL_PUT;
    if (!(alone && is_one_statement) && !connection_begin(store->connection)) return false;
    const struct write *end = request->writes + request->count;
    for (struct write *write = request->writes, *next; write < end; write = next) {
        bool written;
        next = write + 1;
        if (write->statement == SQL_PUT) {
            while (next < end && next->statement == SQL_PUT) next++;
            written = put(store, SQL_PUT, write, (size_t)(next - write));
        } else {
            written = write->statement == SQL_DECLARE ? declare(store, write, calendar)
                                                      : cancel_or_revive(store, write);
        }
        if (!written) return false;
    }
    return true;
}

/* ---- Reading ---- */

static void keep_counts(void *counts, size_t index, const struct datum *columns) {
    (void)index;
    *(struct counts *)counts =
        (struct counts){columns[0].integer, columns[1].integer, columns[2].integer};
}

struct listing {
    struct listed **end;
    int64_t room;
    bool incomplete;
};

static void keep_listed(void *context, size_t index, const struct datum *columns) {
    (void)index;
    enum { ID, ATTEMPTS, DUE, HANDLER, DATA, KEY, SCHEDULE, ERROR };
    struct listing *listing = context;
    size_t size = sizeof(struct listed);
    for (int i = HANDLER; i <= ERROR; i++) size += packed_string_size(columns[i].text);
    struct listed *job = malloc(size);
    listing->incomplete |= !job;
    if (!job) return;
    *job = (struct listed){.id = columns[ID].integer,
                           .attempts = columns[ATTEMPTS].integer,
                           .due = columns[DUE].integer};
    char *space = job->strings;
    job->handler = packed_string_copy(&space, columns[HANDLER].text);
    job->data = packed_string_copy(&space, columns[DATA].text);
    job->key = packed_string_copy(&space, columns[KEY].text);
    job->schedule = packed_string_copy(&space, columns[SCHEDULE].text);
    job->error = packed_string_copy(&space, columns[ERROR].text);
    *listing->end = job;
    listing->end = &job->next;
    listing->room--;
}

static bool list(struct store *store, enum job_state state, struct listing *listing) {
    struct query query = {.arguments = {datum_integer(state), datum_integer(listing->room)},
                          .on_row = keep_listed,
                          .context = listing};
    return store_run(store, SQL_LIST, &query) &&
           (!listing->incomplete ||
            connection_fail(store->connection, lsched_strerror(LSCHED_NO_MEMORY)));
}

bool request_read(struct request *request, struct store *store) {
    if (request->kind == REQUEST_COUNT)
        return store_run(store, SQL_COUNT,
                         &(struct query){.on_row = keep_counts, .context = &request->counts});
    struct listing listing = {&request->listed, request->limit, false};
    return (request->state != JOB_PENDING || list(store, JOB_LAPSED, &listing)) &&
           list(store, request->state, &listing);
}

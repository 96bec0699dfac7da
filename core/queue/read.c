/* Answering the requests that only read. */
#include "core/queue/packed_strings.h"
#include "core/queue/request.h"

#include <stdlib.h>

/* Each becomes a line of the status, or a series of the metrics. */
enum { MAX_BACKLOGS = 100, MAX_RECURRING = 100 };

struct reader {
    struct queue_db *db;
    struct request *request;
    struct listed **end;
    int64_t listed;
    bool incomplete;
};

static bool read_rows(struct reader *reader, enum sql statement, struct query query) {
    query.context = reader;
    return queue_db_run(reader->db, statement, &query) &&
           (!reader->incomplete || queue_db_fail_for_memory(reader->db));
}

/* ---- Jobs ---- */

const enum job_state *job_states_within(enum job_state state) {
    static const enum job_state STATES[][JOB_STATES] = {
        [JOB_PENDING] = {JOB_LAPSED, JOB_PENDING, JOB_WAITS_FOR_KEY, JOB_WAITS_FOR_SERIAL,
                         JOB_WAITS_FOR_BATCH, JOB_STATES},
        [JOB_RUNNING] = {JOB_RUNNING, JOB_STATES},
        [JOB_DEAD] = {JOB_DEAD, JOB_STATES},
        [JOB_DONE] = {JOB_DONE, JOB_STATES}};
    return STATES[state];
}

static enum job_state state_for_users(int64_t state) {
    return state == JOB_RUNNING || state == JOB_DEAD || state == JOB_DONE ? state : JOB_PENDING;
}

static void keep_job(void *context, size_t index, const struct datum *columns) {
    (void)index;
    enum {
        ID,
        STATE,
        ATTEMPTS,
        DUE,
        PRIORITY,
        ENDED,
        HANDLER,
        DATA,
        KEY,
        SCHEDULE,
        SERIAL,
        ERROR,
        RESULT
    };
    struct reader *reader = context;
    size_t size = sizeof(struct listed);
    for (int i = HANDLER; i <= RESULT; i++) size += packed_string_size(columns[i].text);
    struct listed *job = malloc(size);
    reader->incomplete |= !job;
    if (!job) return;
    *job = (struct listed){.id = columns[ID].integer,
                           .attempts = columns[ATTEMPTS].integer,
                           .priority = columns[PRIORITY].integer,
                           .state = state_for_users(columns[STATE].integer),
                           .due = columns[DUE].integer,
                           .ended = columns[ENDED].type ? columns[ENDED].integer : CIVIL_NEVER};
    const char **texts[] = {&job->handler, &job->data,  &job->key,   &job->schedule,
                            &job->serial,  &job->error, &job->result};
    char *space = job->strings;
    for (int i = HANDLER; i <= RESULT; i++)
        *texts[i - HANDLER] = packed_string_copy(&space, columns[i].text);
    *reader->end = job;
    reader->end = &job->next;
    reader->listed++;
}

static bool list(struct reader *reader, const struct write *subject) {
    for (const enum job_state *state = job_states_within(subject->state); *state != JOB_STATES;
         state++) {
        struct query query = {.arguments = {queue_db_clock(reader->db), datum_integer(*state),
                                            datum_text(subject->handler),
                                            datum_integer(reader->request->limit - reader->listed)},
                              .on_row = keep_job};
        if (!read_rows(reader, *state == JOB_WAITS_FOR_SERIAL ? SQL_LIST_PARKED : SQL_LIST, query))
            return false;
    }
    return true;
}

static bool get(struct reader *reader, const struct write *subject) {
    struct datum which = subject->key ? datum_text(subject->key) : datum_integer(subject->id);
    struct query query = {.arguments = {queue_db_clock(reader->db), which}, .on_row = keep_job};
    return read_rows(reader, subject->key ? SQL_GET_KEY : SQL_GET_ID, query);
}

/* ---- Counts ---- */

static void keep_counts(void *context, size_t index, const struct datum *columns) {
    (void)index;
    ((struct reader *)context)->request->counts =
        (struct counts){columns[0].integer, columns[1].integer, columns[2].integer};
}

struct backlog *request_backlog(struct request *request, const char *handler) {
    struct backlog **link = &request->backlogs;
    for (int count = 0; *link; link = &(*link)->next) {
        if (strcmp((*link)->handler, handler) == 0) return *link;
        if (++count == MAX_BACKLOGS) return NULL;
    }
    if ((*link = calloc(1, sizeof **link + packed_string_size(handler))))
        memcpy((*link)->handler, handler, strlen(handler));
    return *link;
}

static void keep_backlog(void *context, size_t index, const struct datum *columns) {
    (void)index;
    enum { HANDLER, STATE, JOBS, DUE, LONGEST_WAIT };
    struct request *request = ((struct reader *)context)->request;
    struct counts *counts = &request->counts;
    enum job_state state = state_for_users(columns[STATE].integer);
    *(state == JOB_PENDING ? &counts->pending
      : state == JOB_DEAD  ? &counts->dead
                           : &counts->running) += columns[JOBS].integer;
    if (state != JOB_PENDING) return;
    struct backlog *backlog = request_backlog(request, columns[HANDLER].text);
    if (!backlog) return;
    int64_t due = columns[STATE].integer == JOB_WAITS_FOR_BATCH ? 0 : columns[DUE].integer;
    backlog->due += due;
    backlog->future += columns[JOBS].integer - due;
    if (due && columns[LONGEST_WAIT].integer > backlog->longest_wait)
        backlog->longest_wait = columns[LONGEST_WAIT].integer;
}

static bool summarise(struct reader *reader) {
    struct query backlogs = {.arguments = {queue_db_clock(reader->db)}, .on_row = keep_backlog},
                 recurring = {.arguments = {datum_integer(MAX_RECURRING)}, .on_row = keep_job};
    return read_rows(reader, SQL_BACKLOG, backlogs) &&
           read_rows(reader, SQL_LIST_RECURRING, recurring);
}

bool request_read(struct request *request, struct queue_db *db) {
    request_forget(request); /* this may be a second try */
    struct reader reader = {db, request, .end = &request->listed};
    const struct write *subject = request->writes;
    switch (request->kind) {
    case REQUEST_LIST: return list(&reader, subject);
    case REQUEST_GET: return get(&reader, subject);
    case REQUEST_SUMMARY: return summarise(&reader);
    default:
        return read_rows(
            &reader, SQL_COUNT,
            (struct query){.arguments = {datum_text(subject->handler)}, .on_row = keep_counts});
    }
}

#include "host/command/status/state_reader.h"

#include "core/base/thread.h"
#include "core/db/backoff.h"
#include "core/db/db_thread.h"
#include "host/command/status/earlier_runs.h"

#include <stdlib.h>
#include <unistd.h>

#define DATABASE_TIMEOUT (2 * LSCHED_SECOND)
#define MAX_SILENCE (30 * LSCHED_SECOND)
#define ANSWER_LIFE (2 * LSCHED_SECOND)

static struct {
    struct db_thread thread;
    epoch_micros started;
    pid_t process;

    pthread_mutex_t lock; /* guards the rest; while ASKED, the query and answer are the thread's */
    pthread_cond_t answered;
    enum { IDLE, ASKED, ANSWERED, STOPPED } state;
    struct run_query query;
    char task[HISTORY_NAME_SIZE];
    struct state_answer answer;
    lsched_nanos answered_at;
} reader = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* ---- The thread ---- */

static bool read_earlier_runs(void *connection) {
    return earlier_runs_read(connection, reader.started);
}

static bool read_runs(void *connection) {
    return history_read_runs(connection, &reader.query, &reader.answer.runs);
}

static void answer_if_asked(struct connection *connection) {
    pthread_mutex_lock(&reader.lock);
    bool asked = reader.state == ASKED;
    pthread_mutex_unlock(&reader.lock);
    if (!asked) return;
    if (!connection_transact(connection, read_runs, connection))
        memcpy(reader.answer.error, connection->error, DB_TEXT_SIZE);
    pthread_mutex_lock(&reader.lock);
    if (reader.state == ASKED) reader.state = ANSWERED;
    reader.answered_at = nanos_now();
    pthread_cond_signal(&reader.answered);
    pthread_mutex_unlock(&reader.lock);
}

static void serve(void *context) {
    struct db_thread *thread = context;
    struct connection *connection = &thread->connection;
    for (struct backoff restoring = {0}; !db_thread_is_stopping(thread);) {
        connection_changed(connection);
        if (nanos_now() >= restoring.retry_at) {
            if (connection_transact(connection, read_earlier_runs, connection))
                restoring.retry_at = LSCHED_NEVER;
            else
                backoff_extend(&restoring, LSCHED_NEVER);
            connection_close(connection); /* nobody may ever open the page */
        }
        answer_if_asked(connection);
        db_thread_sleep(thread, restoring.retry_at);
    }
    connection_close(connection);
}

/* ---- Other threads ---- */

bool state_reader_start(const struct state_database *database, epoch_micros started) {
    thread_init_condition(&reader.answered);
    reader.started = started;
    reader.process = getpid();
    reader.thread.service =
        (struct service_thread){.name = "sched-runs", .run = serve, .context = &reader.thread};
    reader.thread.connection =
        (struct connection){database->driver, &HISTORY_SCHEMA,
                            .options = {database->address->where, .timeout = DATABASE_TIMEOUT,
                                        .max_silence = MAX_SILENCE}};
    atexit(state_reader_stop);
    return db_thread_start(&reader.thread);
}

void state_reader_stop(void) {
    if (reader.process != getpid()) return;
    pthread_mutex_lock(&reader.lock);
    bool was_running = reader.state != STOPPED;
    reader.state = STOPPED;
    pthread_mutex_unlock(&reader.lock);
    if (was_running) db_thread_stop(&reader.thread, 0);
}

static bool is_asked(const struct run_query *query) {
    const struct run_query *asked = &reader.query;
    return strcmp(query->task, reader.task) == 0 && query->since == asked->since &&
           query->before == asked->before && query->failed == asked->failed &&
           query->with_output == asked->with_output && query->limit == asked->limit;
}

static void pose(const struct run_query *query) {
    run_copies_free(reader.answer.runs);
    reader.answer = (struct state_answer){0};
    snprintf(reader.task, sizeof reader.task, "%s", query->task);
    reader.query = *query;
    reader.query.task = reader.task;
    reader.state = ASKED;
    wakeup_fd_signal(&reader.thread.service.wakeup);
}

bool state_reader_ask(const struct run_query *query, lsched_nanos deadline,
                      struct state_answer *answer) {
    pthread_mutex_lock(&reader.lock);
    bool is_unwanted = reader.state == ANSWERED &&
                       (!is_asked(query) || nanos_now() > reader.answered_at + ANSWER_LIFE);
    if (reader.state == IDLE || is_unwanted) {
        pose(query);
        while (reader.state == ASKED && thread_await(&reader.answered, &reader.lock, deadline))
            continue;
    }
    bool answered = reader.state == ANSWERED;
    if (answered) {
        *answer = reader.answer;
        reader.answer.runs = NULL;
        reader.state = IDLE;
    }
    pthread_mutex_unlock(&reader.lock);
    return answered;
}

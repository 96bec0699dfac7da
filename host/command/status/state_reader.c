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

/* Each viewer's question keeps its place until the answer is fetched. Any more wait their turn. */
enum { MAX_QUESTIONS = 16 };

/* While it is ASKED, the thread may read the query and write the answer without the lock. */
struct question {
    enum { UNUSED, ASKED, ANSWERED } state;
    struct run_query query;
    char task[HISTORY_NAME_SIZE];
    struct state_answer answer;
    lsched_nanos answered_at;
};

static struct {
    struct db_thread thread;
    epoch_micros started;
    pid_t process;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t answered;
    struct question questions[MAX_QUESTIONS];
    bool stopped;
} reader = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* ---- The thread ---- */

static bool read_earlier_runs(void *connection) {
    return earlier_runs_read(connection, reader.started);
}

static bool read_runs(void *context) {
    struct question *question = context;
    return history_read_runs(&reader.thread.connection, &question->query, &question->answer.runs);
}

static void answer_if_asked(struct connection *connection, struct question *question) {
    pthread_mutex_lock(&reader.lock);
    bool asked = question->state == ASKED && !reader.stopped;
    pthread_mutex_unlock(&reader.lock);
    if (!asked) return;
    if (!connection_transact(connection, read_runs, question))
        memcpy(question->answer.error, connection->error, DB_TEXT_SIZE);
    pthread_mutex_lock(&reader.lock);
    question->state = ANSWERED;
    question->answered_at = nanos_now();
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
        for (int i = 0; i < MAX_QUESTIONS; i++) answer_if_asked(connection, &reader.questions[i]);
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
    bool was_running = !reader.stopped;
    reader.stopped = true;
    pthread_mutex_unlock(&reader.lock);
    if (was_running) db_thread_stop(&reader.thread, 0);
}

static bool is_same(const struct run_query *a, const struct run_query *b) {
    return strcmp(a->task, b->task) == 0 && a->since == b->since && a->before == b->before &&
           a->failed == b->failed && a->with_output == b->with_output && a->limit == b->limit;
}

/* That question, or else an unused one, or else NULL. Drops answers that nobody came for. */
static struct question *find_question(const struct run_query *query) {
    struct question *unused = NULL;
    for (struct question *each = reader.questions; each < reader.questions + MAX_QUESTIONS;
         each++) {
        if (each->state == ANSWERED && nanos_now() > each->answered_at + ANSWER_LIFE) {
            run_copies_free(each->answer.runs);
            *each = (struct question){0};
        }
        if (each->state == UNUSED)
            unused = each;
        else if (is_same(&each->query, query))
            return each;
    }
    return unused;
}

static void pose(struct question *question, const struct run_query *query) {
    *question = (struct question){.state = ASKED, .query = *query};
    snprintf(question->task, sizeof question->task, "%s", query->task);
    question->query.task = question->task;
    wakeup_fd_signal(&reader.thread.service.wakeup);
}

bool state_reader_ask(const struct run_query *query, lsched_nanos deadline,
                      struct state_answer *answer) {
    pthread_mutex_lock(&reader.lock);
    struct question *question = reader.stopped ? NULL : find_question(query);
    if (question && question->state == UNUSED) {
        pose(question, query);
        while (question->state == ASKED && thread_await(&reader.answered, &reader.lock, deadline))
            continue;
    }
    bool answered = question && question->state == ANSWERED;
    if (answered) {
        *answer = question->answer;
        *question = (struct question){0};
    }
    pthread_mutex_unlock(&reader.lock);
    return answered;
}

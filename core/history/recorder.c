#include "core/history/recorder.h"

#include "core/base/thread.h"
#include "core/db/backoff.h"
#include "core/db/db_thread.h"
#include "core/history/backlog.h"
#include "core/history/host_lock.h"
#include "core/history/tables.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct retention DEFAULT_RETENTION = {30 * CIVIL_DAY * LSCHED_SECOND, 1000};

#define DATABASE_TIMEOUT LSCHED_SECOND
#define MAX_SILENCE (30 * LSCHED_SECOND)
#define FIRST_ATTEMPT_LIMIT (3 * LSCHED_SECOND)

/* The least times between two commits, two writes of a run's output, and two reports of losses. */
#define COMMIT_INTERVAL (20 * LSCHED_MILLISECOND)
#define OUTPUT_INTERVAL LSCHED_SECOND
#define LOSSES_INTERVAL (10 * LSCHED_SECOND)

/* Old runs are deleted this often, or after a tenth of their life. */
#define EXPIRY_INTERVAL (3600 * LSCHED_SECOND)

struct recorder {
    struct recorder_config config;
    struct db_thread thread;

    pthread_mutex_t lock; /* guards this group */
    pthread_cond_t attempted;
    struct backlog backlog;
    bool idle; /* the thread must be woken for a change */
    bool stopped;
    enum { FIRST_PENDING, FIRST_ACCEPTED, FIRST_REFUSED } first_attempt;
    char refusal[DB_TEXT_SIZE];

    /* Any thread may read these. A mark is a count of calls of recorder_write. */
    _Atomic uint64_t given_mark;     /* changed under the lock */
    _Atomic uint64_t committed_mark; /* all up to this is in the database */
    _Atomic bool is_failing;         /* the last attempt to write failed */

    /* The thread's own. */
    struct host_lock host_lock;
    struct batch batch;  /* taken, and not yet committed */
    uint64_t taken_mark; /* all up to this is in that batch or an earlier one */
    bool has_read_tasks, has_committed;
    struct backoff backoff;
    char problem[DB_TEXT_SIZE]; /* the last that was logged; empty once it is over */
    lsched_nanos commit_at, output_at, expire_at, losses_at;
};

/* ---- The log ---- */

__attribute__((format(printf, 2, 3))) static void log_error(const struct recorder *recorder,
                                                            const char *format, ...) {
    char message[LOSSES_TEXT_SIZE + 2 * DB_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    recorder->config.log(true, message);
}

static void report_problem(struct recorder *recorder, const char *problem) {
    if (strcmp(recorder->problem, problem) == 0) return;
    snprintf(recorder->problem, sizeof recorder->problem, "%s", problem);
    if (!*problem)
        recorder->config.log(false, "the state is being recorded again");
    else
        log_error(recorder, "cannot %s the state \"%s\", so jobs go on, %s for now: %s",
                  recorder->has_read_tasks ? "write" : "read", recorder->config.label,
                  recorder->has_read_tasks ? "not recorded" : "not restored and not recorded",
                  problem);
}

static void report_losses(struct recorder *recorder) {
    char text[LOSSES_TEXT_SIZE] = "";
    pthread_mutex_lock(&recorder->lock);
    struct losses losses = recorder->backlog.losses;
    if (losses.runs) recorder->backlog.losses = (struct losses){0};
    pthread_mutex_unlock(&recorder->lock);
    if (!losses.runs) return;
    losses_describe(&losses, text);
    log_error(recorder, "not recorded in the state \"%s\": %s", recorder->config.label, text);
    recorder->losses_at = nanos_now() + LOSSES_INTERVAL;
}

/* ---- The thread ---- */

/* False if that attempt is over already. `refusal` may be NULL. */
static bool end_first_attempt(struct recorder *recorder, const char *refusal) {
    pthread_mutex_lock(&recorder->lock);
    bool was_pending = recorder->first_attempt == FIRST_PENDING;
    if (was_pending) recorder->first_attempt = refusal ? FIRST_REFUSED : FIRST_ACCEPTED;
    if (was_pending && refusal) snprintf(recorder->refusal, DB_TEXT_SIZE, "%s", refusal);
    pthread_cond_signal(&recorder->attempted);
    pthread_mutex_unlock(&recorder->lock);
    return was_pending;
}

static bool read_tasks(struct recorder *recorder) {
    struct task_copy *tasks;
    if (recorder->has_read_tasks) return true;
    if (!history_read_tasks(&recorder->thread.connection, &tasks)) return false;
    recorder->config.on_tasks(tasks);
    task_copies_free(tasks);
    end_first_attempt(recorder, NULL);
    return recorder->has_read_tasks = true;
}

static bool has_batch(const struct recorder *recorder) {
    return recorder->batch.runs || recorder->batch.tasks;
}

static void take_batch(struct recorder *recorder, lsched_nanos now) {
    pthread_mutex_lock(&recorder->lock);
    if (now >= recorder->output_at) {
        backlog_release_output(&recorder->backlog);
        recorder->output_at = now + OUTPUT_INTERVAL;
    }
    recorder->batch = backlog_take(&recorder->backlog);
    if (!backlog_has_changes(&recorder->backlog)) recorder->taken_mark = recorder->given_mark;
    pthread_mutex_unlock(&recorder->lock);
}

static void give_up_batch(struct recorder *recorder) {
    pthread_mutex_lock(&recorder->lock);
    backlog_give_up(&recorder->backlog, &recorder->batch);
    pthread_mutex_unlock(&recorder->lock);
}

static bool write_batch(struct recorder *recorder) {
    struct connection *connection = &recorder->thread.connection;
    struct retention keep = recorder->config.keep;
    lsched_nanos now = nanos_now();
    if (!has_batch(recorder)) take_batch(recorder, now);
    bool expires = now >= recorder->expire_at, more_to_expire = false;
    if (!has_batch(recorder) && !expires) return true;
    epoch_micros oldest = history_now() - keep.age / LSCHED_MICROSECOND;
    if (!connection_begin(connection) ||
        !(recorder->has_committed || history_mark_crashed(connection)) ||
        !(!expires || history_expire(connection, oldest, &more_to_expire)) ||
        !history_write_tasks(connection, recorder->batch.tasks) ||
        !history_write_runs(connection, recorder->batch.runs, keep.runs) ||
        !connection_commit(connection)) {
        if (connection->failure == FAILURE_REJECTED) give_up_batch(recorder);
        return false;
    }
    batch_free(&recorder->batch);
    recorder->has_committed = true;
    recorder->commit_at = now + COMMIT_INTERVAL;
    if (expires && !more_to_expire)
        recorder->expire_at = now + nanos_min(EXPIRY_INTERVAL, keep.age / 10 + LSCHED_SECOND);
    report_problem(recorder, "");
    return true;
}

/* False if the host is refused. */
static bool attempt(struct recorder *recorder) {
    struct connection *connection = &recorder->thread.connection;
    enum host_lock_status status = host_lock_connect(&recorder->host_lock, connection);
    recorder->is_failing =
        status != HOST_LOCK_HELD || !read_tasks(recorder) || !write_batch(recorder);
    if (!recorder->is_failing) {
        recorder->committed_mark = recorder->taken_mark;
        recorder->backoff = (struct backoff){0};
        return true;
    }
    if (status == HOST_LOCK_TAKEN_BY_OTHER ||
        (connection->failure == FAILURE_VERSION && !recorder->has_read_tasks)) {
        if (!end_first_attempt(recorder, connection->error))
            recorder->config.on_refused(connection->error);
        return false;
    }
    report_problem(recorder, connection->error);
    end_first_attempt(recorder, NULL);
    backoff_extend(&recorder->backoff, LSCHED_NEVER);
    return true;
}

/* When there will be something to write. Unless that is now, a change wakes the thread. */
static lsched_nanos next_write(struct recorder *recorder) {
    pthread_mutex_lock(&recorder->lock);
    const struct backlog *backlog = &recorder->backlog;
    bool has_changes = has_batch(recorder) || backlog_has_changes(backlog);
    lsched_nanos next = TAILQ_EMPTY(&backlog->printing) ? LSCHED_NEVER : recorder->output_at;
    if (backlog->losses.runs) next = nanos_min(next, recorder->losses_at);
    recorder->idle = !has_changes;
    pthread_mutex_unlock(&recorder->lock);
    return has_changes ? 0 : nanos_min(next, recorder->expire_at);
}

/* Changes gather meanwhile. */
static void pause_until(struct recorder *recorder, lsched_nanos until) {
    while (nanos_now() < until && !db_thread_is_stopping(&recorder->thread)) {
        db_thread_sleep(&recorder->thread, until);
        connection_changed(&recorder->thread.connection);
    }
}

static bool has_changes(struct recorder *recorder) {
    pthread_mutex_lock(&recorder->lock);
    bool any = has_batch(recorder) || backlog_has_changes(&recorder->backlog);
    pthread_mutex_unlock(&recorder->lock);
    return any;
}

static void drain(struct recorder *recorder) {
    while (has_changes(recorder) && nanos_now() < recorder->thread.deadline && attempt(recorder))
        if (recorder->backoff.pause) nanosleep(&(struct timespec){.tv_nsec = BACKOFF_FIRST}, NULL);
    if (has_changes(recorder))
        log_error(recorder, "the last changes to tasks were not recorded in the state \"%s\"",
                  recorder->config.label);
}

static void serve(void *context) {
    struct recorder *recorder = context;
    struct db_thread *thread = &recorder->thread;
    bool accepted = true;
    while (!db_thread_is_stopping(thread) && (accepted = attempt(recorder))) {
        if (nanos_now() >= recorder->losses_at) report_losses(recorder);
        pause_until(recorder,
                    recorder->backoff.pause ? recorder->backoff.retry_at : recorder->commit_at);
        /* A lost connection has lost the lock too, so it is not left until the next run. */
        if (!recorder->backoff.pause && thread->connection.db && !db_thread_is_stopping(thread))
            db_thread_sleep(thread, next_write(recorder));
    }
    if (accepted) drain(recorder);
    connection_close(&thread->connection);
    host_lock_release(&recorder->host_lock);
}

/* ---- Other threads ---- */

struct recorder *recorder_start(const struct recorder_config *config) {
    struct recorder *recorder = calloc(1, sizeof *recorder);
    if (!recorder) return NULL;
    recorder->config = *config;
    struct retention *keep = &recorder->config.keep;
    if (!keep->age && !keep->runs) *keep = DEFAULT_RETENTION;
    if (!keep->age) keep->age = LSCHED_NEVER;
    if (!keep->runs) keep->runs = RETENTION_ANY_NUMBER;
    pthread_mutex_init(&recorder->lock, NULL);
    thread_init_condition(&recorder->attempted);
    backlog_init(&recorder->backlog);
    recorder->thread.service =
        (struct service_thread){.name = "sched-history", .run = serve, .context = recorder};
    recorder->thread.connection =
        (struct connection){config->driver, &HISTORY_SCHEMA,
                            .options = {config->where, .create = true, .timeout = DATABASE_TIMEOUT,
                                        .max_silence = MAX_SILENCE}};
    if (db_thread_start(&recorder->thread)) return recorder;
    recorder_free(recorder);
    return NULL;
}

const char *recorder_await(struct recorder *recorder) {
    lsched_nanos deadline = nanos_now() + FIRST_ATTEMPT_LIMIT;
    pthread_mutex_lock(&recorder->lock);
    while (recorder->first_attempt == FIRST_PENDING &&
           thread_await(&recorder->attempted, &recorder->lock, deadline))
        continue;
    pthread_mutex_unlock(&recorder->lock);
    if (end_first_attempt(recorder, NULL))
        log_error(recorder, "the state \"%s\" does not answer, so jobs start without it",
                  recorder->config.label);
    return recorder->first_attempt == FIRST_REFUSED ? recorder->refusal : NULL;
}

/* False, and not locked, if it has stopped. */
static bool lock_to_change(struct recorder *recorder) {
    pthread_mutex_lock(&recorder->lock);
    bool stopped = recorder->stopped;
    if (stopped) pthread_mutex_unlock(&recorder->lock);
    return !stopped;
}

/* Under the lock, so that the descriptor is not closed meanwhile. */
static void wake(struct recorder *recorder) {
    if (recorder->idle) wakeup_fd_signal(&recorder->thread.service.wakeup);
    recorder->idle = false;
}

void recorder_write(struct recorder *recorder, const struct run_report *run,
                    const struct task_record *task) {
    char name[HISTORY_NAME_SIZE];
    bool begins = run && run->outcome == HISTORY_RUNNING, saved = true;
    if (begins) history_encode_name(run->task, run->task_length, name);
    char *error = run ? history_encode_error(run->error, run->error_length) : NULL;
    char *traceback = run ? history_encode_error(run->traceback, run->traceback_length) : NULL;
    if (lock_to_change(recorder)) {
        struct backlog *backlog = &recorder->backlog;
        saved = !task || backlog_save_task(backlog, task);
        if (begins)
            backlog_begin_run(backlog, run->key, name, run->attempt,
                              (struct run_time){history_now(), nanos_now()});
        else if (run)
            backlog_end_run(backlog, run->key, run->outcome, error, traceback, nanos_now());
        recorder->given_mark++;
        wake(recorder);
        pthread_mutex_unlock(&recorder->lock);
    }
    free(error);
    free(traceback);
    if (!saved)
        log_error(recorder, "a change to task \"%s\" was not recorded: %s", task->name,
                  lsched_strerror(LSCHED_NO_MEMORY));
}

uint64_t recorder_mark(struct recorder *recorder) {
    return recorder->given_mark;
}

bool recorder_is_writing(struct recorder *recorder, uint64_t mark) {
    return recorder->committed_mark < mark && !recorder->is_failing;
}

void recorder_add_output(struct recorder *recorder, const void *key, const char *bytes,
                         size_t size) {
    if (!lock_to_change(recorder)) return;
    bool had_output = !TAILQ_EMPTY(&recorder->backlog.printing);
    backlog_add_output(&recorder->backlog, key, bytes, size);
    if (!had_output && !TAILQ_EMPTY(&recorder->backlog.printing)) wake(recorder);
    pthread_mutex_unlock(&recorder->lock);
}

void recorder_stop(struct recorder *recorder, lsched_nanos grace) {
    if (!lock_to_change(recorder)) return;
    recorder->stopped = true;
    backlog_interrupt_runs(&recorder->backlog, "the host exited during the run", nanos_now());
    pthread_mutex_unlock(&recorder->lock);
    db_thread_stop(&recorder->thread, grace);
    while (has_changes(recorder)) {
        give_up_batch(recorder);
        take_batch(recorder, 0);
    }
    report_losses(recorder);
}

void recorder_free(struct recorder *recorder) {
    pthread_cond_destroy(&recorder->attempted);
    pthread_mutex_destroy(&recorder->lock);
    free(recorder);
}

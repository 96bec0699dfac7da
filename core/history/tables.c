#include "core/history/tables.h"

#include <string.h>

/* A longer deletion would keep other writers waiting. */
enum { MOST_EXPIRED = 2000 };

static struct datum time_or_null(epoch_micros time) {
    return time ? datum_integer(time) : datum_text(NULL);
}

/* SQLite lets any column hold anything. */
static const char *text_of(struct datum column) {
    return column.text ? column.text : "";
}

/* `otherwise` if the column has none of the words. */
static int index_of(struct datum column, const char *const *words, int otherwise) {
    for (int i = 0; words[i]; i++)
        if (strcmp(text_of(column), words[i]) == 0) return i;
    return otherwise;
}

static bool check_memory(struct connection *connection, bool sufficed) {
    return sufficed || connection_fail(connection, lsched_strerror(LSCHED_NO_MEMORY));
}

/* ---- Tasks ---- */

#define TASK_COLUMNS                                                                               \
    "name, ordinal, schedule, schedule_hash, state, late, paused, due, not_before, jitter_seed,"   \
    " attempt, times, runs, failures, missed, total_runs, total_failures, total_missed, declared," \
    " succeeded, updated"

struct task_reading {
    struct task_copy *first;
    bool complete;
};

static struct task_counts counts_of(const struct datum *columns) {
    return (struct task_counts){columns[0].integer, columns[1].integer, columns[2].integer};
}

static void read_task(void *context, size_t index, const struct datum *columns) {
    (void)index;
    struct task_reading *reading = context;
    struct task_copy *copy = task_record_copy(&(struct task_record){
        .name = text_of(columns[0]),
        .ordinal = columns[1].integer,
        .schedule = text_of(columns[2]),
        .schedule_hash = columns[3].integer,
        .state = index_of(columns[4], TASK_RECORD_STATES, TASK_RECORD_REMOVED),
        .late = columns[5].integer,
        .paused = columns[6].integer,
        .due = columns[7].integer,
        .not_before = columns[8].integer,
        .jitter_seed = columns[9].integer,
        .attempt = columns[10].integer,
        .times = columns[11].integer,
        .counts = counts_of(&columns[12]),
        .totals = counts_of(&columns[15]),
        .declared = columns[18].integer,
        .succeeded = columns[19].integer,
        .updated = columns[20].integer,
    });
    reading->complete &= copy != NULL;
    if (!copy) return;
    copy->next = reading->first;
    reading->first = copy;
}

bool history_read_tasks(struct connection *connection, struct task_copy **tasks) {
    struct task_reading reading = {.complete = true};
    struct query query = {"SELECT " TASK_COLUMNS " FROM sched_tasks", .on_row = read_task,
                          .context = &reading};
    bool read = connection_run(connection, &query) && check_memory(connection, reading.complete);
    if (!read) task_copies_free(reading.first);
    *tasks = read ? reading.first : NULL;
    return read;
}

struct task_cursor {
    const struct task_copy *next;
    bool erased; /* which of the tasks it is for */
};

static bool is_for(const struct task_cursor *cursor, const struct task_copy *copy) {
    return (copy->record.state == TASK_RECORD_ERASED) == cursor->erased;
}

static void bind_task(void *context, size_t index, struct datum *arguments) {
    (void)index;
    struct task_cursor *cursor = context;
    while (!is_for(cursor, cursor->next)) cursor->next = cursor->next->next;
    const struct task_record *task = &cursor->next->record;
    cursor->next = cursor->next->next;
    const struct datum values[] = {
        datum_text(task->name),
        datum_integer(task->ordinal),
        datum_text(task->schedule),
        datum_integer(task->schedule_hash),
        datum_text(TASK_RECORD_STATES[task->state]),
        datum_integer(task->late),
        datum_integer(task->paused),
        time_or_null(task->due),
        time_or_null(task->not_before),
        datum_integer(task->jitter_seed),
        datum_integer(task->attempt),
        datum_integer(task->times),
        datum_integer(task->counts.runs),
        datum_integer(task->counts.failures),
        datum_integer(task->counts.missed),
        datum_integer(task->totals.runs),
        datum_integer(task->totals.failures),
        datum_integer(task->totals.missed),
        datum_integer(task->declared),
        time_or_null(task->succeeded),
        datum_integer(task->updated),
    };
    _Static_assert(sizeof values / sizeof *values <= DB_MAX_VALUES, "a query can take them");
    memcpy(arguments, values, sizeof values);
}

static bool run_for_tasks(struct connection *connection, const char *sql,
                          struct task_cursor cursor) {
    struct query query = {sql, .bind = bind_task, .context = &cursor};
    for (const struct task_copy *each = cursor.next; each; each = each->next)
        query.times += is_for(&cursor, each);
    return connection_run(connection, &query);
}

bool history_write_tasks(struct connection *connection, const struct task_copy *tasks) {
    static const char PUT[] =
        "INSERT INTO sched_tasks (" TASK_COLUMNS ") VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9,"
        " $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21)"
        " ON CONFLICT (name, ordinal) DO UPDATE SET schedule = $3, schedule_hash = $4, state = $5,"
        " late = $6, paused = $7, due = $8, not_before = $9, jitter_seed = $10, attempt = $11,"
        " times = $12, runs = $13, failures = $14, missed = $15, total_runs = $16,"
        " total_failures = $17, total_missed = $18, declared = $19, succeeded = $20, updated = $21";
    static const char ERASE[] = "DELETE FROM sched_tasks WHERE name = $1 AND ordinal = $2";
    return run_for_tasks(connection, PUT, (struct task_cursor){tasks, false}) &&
           run_for_tasks(connection, ERASE, (struct task_cursor){tasks, true});
}

/* ---- Runs ---- */

struct run_reading {
    struct run_copy **end;
    bool has_host, complete;
};

#define RUN_COLUMNS(output)                                                                        \
    "task, started, duration, attempt, outcome, error, " output ", printed, traceback"
enum { RUN_COLUMN_COUNT = 9 };

static struct run_record run_of(const struct datum *columns, bool has_host) {
    enum history_outcome outcome = index_of(columns[4], HISTORY_OUTCOMES, HISTORY_FAILED);
    return (struct run_record){
        .task = text_of(columns[0]),
        .started = columns[1].integer,
        .duration = columns[2].integer,
        .attempt = columns[3].integer,
        .outcome = outcome == HISTORY_RUNNING && !has_host ? HISTORY_CRASHED : outcome,
        .error = columns[5].text,
        .output = columns[6].text,
        .output_size = columns[6].type == DATUM_TEXT ? strlen(columns[6].text) : columns[6].size,
        .printed = columns[7].integer,
        .traceback = columns[8].text,
    };
}

static void read_run(void *context, size_t index, const struct datum *columns) {
    (void)index;
    struct run_reading *reading = context;
    struct run_record run = run_of(columns, reading->has_host);
    *reading->end = run_record_copy(&run);
    reading->complete &= *reading->end != NULL;
    if (*reading->end) reading->end = &(*reading->end)->next;
}

#define READ_RUNS                                                                                  \
    "SELECT " RUN_COLUMNS(                                                                         \
        "CASE WHEN $1 = 1 THEN output END") " FROM sched_runs"                                     \
                                            " WHERE started >= $2 AND started < $6"                \
                                            " AND ($3 = 0 OR (outcome <> 'succeeded' AND "         \
                                            "(outcome <> 'running' OR $4 = 0)))"

bool history_read_runs(struct connection *connection, const struct run_query *query,
                       struct run_copy **runs) {
    *runs = NULL;
    struct run_reading reading = {runs, query->has_host, true};
    struct query select = {
        query->task ? READ_RUNS " AND task = $7 ORDER BY number DESC LIMIT $5"
                    : READ_RUNS " ORDER BY started DESC LIMIT $5",
        {datum_integer(query->with_output), datum_integer(query->since),
         datum_integer(query->failed), datum_integer(query->has_host), datum_integer(query->limit),
         datum_integer(query->before ? query->before : INT64_MAX), datum_text(query->task)},
        .on_row = read_run,
        .context = &reading};
    if (connection_run(connection, &select) && check_memory(connection, reading.complete))
        return true;
    run_copies_free(*runs);
    *runs = NULL;
    return false;
}

struct failure_reading {
    history_failure_fn *visit;
    void *context;
};

static void read_failure(void *context, size_t index, const struct datum *columns) {
    (void)index;
    const struct failure_reading *reading = context;
    struct run_record run = run_of(columns, false);
    reading->visit(reading->context, &run, columns[RUN_COLUMN_COUNT].integer);
}

/* Each half of the union has an index. A run that was in progress before `time` has crashed. */
bool history_read_last_failures(struct connection *connection, epoch_micros time, int64_t limit,
                                history_failure_fn *visit, void *context) {
    static const char READ[] =
        "SELECT " RUN_COLUMNS("NULL") ", failures FROM sched_runs JOIN"
                                      " (SELECT max(started) AS latest, count(*) AS failures FROM"
                                      " (SELECT task, started FROM sched_runs WHERE outcome <> "
                                      "'succeeded' AND outcome <> 'running'"
                                      " UNION ALL SELECT task, started FROM sched_runs WHERE "
                                      "outcome = 'running') AS failed"
                                      " WHERE started + 0 < $1 GROUP BY task) AS tasks ON started "
                                      "= latest ORDER BY latest DESC LIMIT $2";
    return connection_run(connection,
                          &(struct query){READ,
                                          {datum_integer(time), datum_integer(limit)},
                                          .on_row = read_failure,
                                          .context = &(struct failure_reading){visit, context}});
}

bool history_mark_crashed(struct connection *connection) {
    static const char MARK[] =
        "UPDATE sched_runs SET outcome = 'crashed' WHERE outcome = 'running'";
    return connection_run(connection, &(struct query){.sql = MARK});
}

static void bind_run(void *context, size_t index, struct datum *arguments) {
    (void)index;
    const struct run_copy **next = context;
    const struct run_record *run = &(*next)->record;
    *next = (*next)->next;
    arguments[0] = datum_text(run->task);
    arguments[1] = datum_integer(run->started);
    arguments[2] = datum_integer(run->attempt);
    arguments[3] = datum_text(HISTORY_OUTCOMES[run->outcome]);
    arguments[4] =
        run->outcome == HISTORY_RUNNING ? datum_text(NULL) : datum_integer(run->duration);
    arguments[5] = datum_integer(run->printed);
    arguments[6] = datum_text(run->error);
    arguments[7] = datum_bytes(run->output, run->output_size);
    arguments[8] = datum_text(run->traceback);
}

static void bind_task_name(void *context, size_t index, struct datum *arguments) {
    (void)index;
    const struct run_copy **next = context;
    arguments[0] = datum_text((*next)->record.task);
    *next = (*next)->next;
}

#define LAST_NUMBER "(SELECT max(number) FROM sched_runs WHERE task = $1)"

bool history_write_runs(struct connection *connection, const struct run_copy *runs, int64_t most) {
    static const char PUT[] =
        "INSERT INTO sched_runs"
        " (task, started, attempt, outcome, duration, printed, error, output, traceback, number)"
        " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, coalesce(" LAST_NUMBER ", 0) + 1)"
        " ON CONFLICT (started) DO UPDATE"
        " SET outcome = $4, duration = $5, printed = $6, error = $7, output = $8, traceback = $9";
    static const char TRIM[] = "DELETE FROM sched_runs WHERE task = $1"
                               " AND number <= " LAST_NUMBER " - $2 AND outcome <> 'running'";
    size_t count = 0;
    for (const struct run_copy *each = runs; each; each = each->next) count++;
    const struct run_copy *to_put = runs, *to_trim = runs;
    return connection_run(connection, &(struct query){PUT, .bind = bind_run, .times = count,
                                                      .context = (void *)&to_put}) &&
           connection_run(connection, &(struct query){TRIM, .arguments[1] = datum_integer(most),
                                                      .bind = bind_task_name, .times = count,
                                                      .context = (void *)&to_trim});
}

bool history_expire(struct connection *connection, epoch_micros time, bool *more) {
    struct query runs = {"DELETE FROM sched_runs WHERE started IN (SELECT started FROM sched_runs"
                         " WHERE started < $1 AND outcome <> 'running' ORDER BY started LIMIT $2)",
                         .arguments = {datum_integer(time), datum_integer(MOST_EXPIRED)}};
    struct query tasks = {"DELETE FROM sched_tasks WHERE state = 'removed' AND updated < $1",
                          .arguments = {datum_integer(time)}};
    if (!connection_run(connection, &runs)) return false;
    *more = runs.changed == MOST_EXPIRED;
    return *more || connection_run(connection, &tasks);
}

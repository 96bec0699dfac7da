#include "host/command/status/earlier_runs.h"

#include "core/history/tables.h"
#include "host/base/excerpt.h"
#include "host/command/status/recent_failures.h"

#include <search.h>
#include <stdlib.h>

enum {
    MAX_FAILED_NAMES = 10000, /* whose last failure is looked for among all of their runs */
    MAX_SOUND_NAMES = 10000,  /* that have never failed, whose recent runs are read */
};

struct earlier {
    const char *key; /* first, so that a pointer to a key can be compared with it */
    struct past_runs past;
    int64_t failures;
    bool remembered; /* a task of that name will run again */
    struct earlier *newer_failure;
    char text[];
};

struct reading {
    void *names; /* a tsearch tree */
    struct earlier *oldest_failure;
};

static _Atomic(void *) names;

/* Out of memory, a name is left out. */
static struct earlier *find_or_add(struct reading *reading, const char *key) {
    struct earlier **found = tfind((void *)&key, &reading->names, history_compare_names);
    if (found) return *found;
    size_t size = strlen(key) + 1;
    struct earlier *name = calloc(1, sizeof *name + size);
    if (name) name->key = memcpy(name->text, key, size);
    if (name && tsearch(name, &reading->names, history_compare_names)) return name;
    free(name);
    return NULL;
}

static void free_name(void *name) {
    free(((struct earlier *)name)->past.error);
    free(name);
}

/* ---- Reading ---- */

static void set_error(struct past_runs *past, const struct run_record *run) {
    const char *error = run_record_error(run);
    if (past->error || !error) return;
    past->error = excerpt_of_error(error, strlen(error));
    past->failed_at = (run->started + run->duration) * LSCHED_MICROSECOND;
}

static void keep_failure(void *context, const struct run_record *run, int64_t count) {
    struct reading *reading = context;
    struct earlier *name = run_record_error(run) ? find_or_add(reading, run->task) : NULL;
    if (!name) return;
    set_error(&name->past, run);
    name->failures = count;
    name->newer_failure = reading->oldest_failure;
    reading->oldest_failure = name;
}

static bool read_last_runs(struct connection *connection, struct earlier *name,
                           epoch_micros before) {
    struct run_query query = {name->key, INT64_MIN, .limit = RECENT_RUNS, .before = before};
    struct run_copy *runs;
    if (!history_read_runs(connection, &query, &runs)) return false;
    for (const struct run_copy *each = runs; each; each = each->next) name->past.run_count++;
    struct past_run *place = name->past.runs + name->past.run_count;
    for (const struct run_copy *each = runs; each; each = each->next) {
        set_error(&name->past, &each->record);
        *--place = (struct past_run){each->record.started, each->record.duration,
                                     .failed = each->record.outcome != HISTORY_SUCCEEDED};
    }
    run_copies_free(runs);
    return true;
}

static bool read_tasks(struct connection *connection, struct reading *reading,
                       epoch_micros before) {
    struct task_copy *tasks;
    bool read = history_read_tasks(connection, &tasks);
    int left = MAX_SOUND_NAMES;
    for (const struct task_copy *each = tasks; read && each; each = each->next) {
        const struct task_record *task = &each->record;
        if (task->state != TASK_RECORD_PENDING || task->declared >= before) continue;
        if (!task->totals.failures && left-- <= 0) continue;
        struct earlier *name = find_or_add(reading, task->name);
        if (!name || name->remembered) continue;
        name->remembered = true;
        read = !task->totals.runs || read_last_runs(connection, name, before);
    }
    task_copies_free(tasks);
    return read;
}

bool earlier_runs_read(struct connection *connection, epoch_micros before) {
    struct reading reading = {0};
    if (!history_read_last_failures(connection, before, MAX_FAILED_NAMES, keep_failure, &reading) ||
        !read_tasks(connection, &reading, before)) {
        tdestroy(reading.names, free_name);
        return false;
    }
    for (const struct earlier *each = reading.oldest_failure; each; each = each->newer_failure)
        recent_failures_restore(each->key, each->past.error, each->past.failed_at, each->failures,
                                !each->remembered);
    names = reading.names;
    return true;
}

/* ---- Looking ---- */

bool earlier_runs_exist(void) {
    return names != NULL;
}

/* Tasks may share a name, and so its past. Their own counts say how much of it can be theirs. */
static const struct past_runs *past_of(const struct job *job) {
    void *tree = names;
    if (!tree || !job->recorded || !job->runs) return NULL;
    char text[HISTORY_NAME_SIZE];
    const char *key = text;
    history_encode_name(job->name->bytes, job->name->length, text);
    struct earlier **found = tfind((void *)&key, &tree, history_compare_names);
    return found ? &(*found)->past : NULL;
}

bool earlier_runs_failing(const struct job *job) {
    const struct past_runs *past = job->extra->failures ? past_of(job) : NULL;
    return past && past->run_count && past->runs[past->run_count - 1].failed;
}

void earlier_runs_recall(const struct job *job, struct past_runs *past) {
    const struct past_runs *earlier = past_of(job);
    if (!earlier) return;
    if (!past->error && earlier->error && job->extra->failures) {
        past->error = strdup(earlier->error);
        past->failed_at = earlier->failed_at;
    }
    uint64_t runs = job->runs, most = runs < RECENT_RUNS ? runs : RECENT_RUNS;
    unsigned count = most > past->run_count ? (unsigned)most - past->run_count : 0;
    if (count > earlier->run_count) count = earlier->run_count;
    memmove(past->runs + count, past->runs, past->run_count * sizeof *past->runs);
    memcpy(past->runs, earlier->runs + earlier->run_count - count, count * sizeof *past->runs);
    past->run_count += count;
}

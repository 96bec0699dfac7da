#include "host/command/status/kept_runs.h"

#include "core/history/output_tail.h"
#include "host/command/history/outcome.h"

#include <search.h>
#include <stdlib.h>
#include <sys/queue.h>

/* The oldest runs make way. A name's successes cannot push out its failures, a busy name cannot
 * fill a pool, and one-shots, which often have a name each, have a pool to themselves. */
enum { LIST_RUNS = 24, LIST_BYTES = 512 * 1024, POOL_BYTES = 8 * 1024 * 1024 };
enum list { IN_PROGRESS, SUCCEEDED, FAILED, LISTS };
enum { REPEATING, ONE_SHOTS, POOLS };

struct run_list {
    TAILQ_HEAD(, kept_run) runs; /* the oldest first */
    size_t count, bytes;
};

struct name {
    const char *key; /* first, so that a pointer to a key can be compared with it */
    struct run_list lists[LISTS];
    char text[];
};

struct kept_run {
    const struct job *job; /* first, for tsearch; only compared, and NULL once it has ended */
    struct name *name;
    struct run_list *list, *pool;
    TAILQ_ENTRY(kept_run) in_list, in_pool;
    size_t bytes;
    struct run_record record;
    struct output_tail output;
    char *error, *traceback;
};

static struct {
    pthread_mutex_t lock;      /* guards the rest */
    void *names, *in_progress; /* tsearch trees */
    struct run_list pools[POOLS];
} kept = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void lock(void) {
    pthread_mutex_lock(&kept.lock);
}

static void unlock(void) {
    pthread_mutex_unlock(&kept.lock);
}

void kept_runs_start(void) {
    pthread_atfork(lock, unlock, unlock); /* a job's forked child may print */
    for (int i = 0; i < POOLS; i++) TAILQ_INIT(&kept.pools[i].runs);
}

/* ---- Under the lock ---- */

static int by_job(const void *left, const void *right) {
    return memcmp(left, right, sizeof(const struct job *));
}

static struct name *find_name(const char *key) {
    struct name **found = tfind((void *)&key, &kept.names, history_compare_names);
    return found ? *found : NULL;
}

/* NULL if out of memory. */
static struct name *name_of(const struct job *job) {
    char key[HISTORY_NAME_SIZE];
    history_encode_name(job->name->bytes, job->name->length, key);
    struct name *name = find_name(key);
    if (name) return name;
    size_t size = strlen(key) + 1;
    if (!(name = calloc(1, sizeof *name + size))) return NULL;
    name->key = memcpy(name->text, key, size);
    for (int i = 0; i < LISTS; i++) TAILQ_INIT(&name->lists[i].runs);
    if (tsearch(name, &kept.names, history_compare_names)) return name;
    free(name);
    return NULL;
}

static void unlink_run(struct kept_run *run) {
    TAILQ_REMOVE(&run->list->runs, run, in_list);
    TAILQ_REMOVE(&run->pool->runs, run, in_pool);
    run->list->count--;
    run->list->bytes -= run->bytes;
    run->pool->bytes -= run->bytes;
}

static void drop(struct kept_run *run) {
    struct name *name = run->name;
    if (run->job) tdelete(run, &kept.in_progress, by_job);
    unlink_run(run);
    free(run->output.bytes);
    free(run->error);
    free(run->traceback);
    free(run);
    for (int i = 0; i < LISTS; i++)
        if (name->lists[i].count) return;
    tdelete(name, &kept.names, history_compare_names);
    free(name);
}

static size_t length_of(const char *text) {
    return text ? strlen(text) : 0;
}

static bool is_overfull(const struct run_list *list) {
    return list->count > LIST_RUNS || (list->count > 1 && list->bytes > LIST_BYTES);
}

/* Makes it the newest of its pool and of that list, and drops other runs to make room. */
static void put_last(struct kept_run *run, enum list which) {
    if (run->list) unlink_run(run);
    struct run_list *list = run->list = &run->name->lists[which], *pool = run->pool;
    run->bytes = sizeof *run + sizeof *run->name + strlen(run->name->key) + run->output.room +
                 length_of(run->error) + length_of(run->traceback);
    TAILQ_INSERT_TAIL(&list->runs, run, in_list);
    TAILQ_INSERT_TAIL(&pool->runs, run, in_pool);
    list->count++;
    list->bytes += run->bytes;
    pool->bytes += run->bytes;
    // NOLINTBEGIN(clang-analyzer-unix.Malloc): it cannot see that TAILQ_REMOVE changes the first
    while (which != IN_PROGRESS && is_overfull(list)) drop(TAILQ_FIRST(&list->runs));
    while (pool->bytes > POOL_BYTES) drop(TAILQ_FIRST(&pool->runs));
    // NOLINTEND(clang-analyzer-unix.Malloc)
}

/* Finds it or adds it. NULL if out of memory. */
static struct kept_run *run_in_progress(const struct job *job, epoch_micros started) {
    struct kept_run **found = tfind((void *)&job, &kept.in_progress, by_job);
    if (found) return *found;
    struct kept_run *run = calloc(1, sizeof *run);
    if (!run || !(run->name = name_of(job))) {
        free(run);
        return NULL;
    }
    run->job = job;
    run->pool = &kept.pools[job->kind == LSCHED_ONCE ? ONE_SHOTS : REPEATING];
    run->record = (struct run_record){run->name->key, started, .attempt = job_attempt(job)};
    put_last(run, IN_PROGRESS);
    if (tsearch(run, &kept.in_progress, by_job)) return run;
    drop(run);
    return NULL;
}

/* ---- Calls ---- */

void kept_runs_add_output(const struct job *job, const char *bytes, size_t size) {
    epoch_micros started;
    if (!run_stats_note_output(job, &started)) return;
    lock();
    struct kept_run *run = run_in_progress(job, started);
    if (run) {
        output_tail_add(&run->output, bytes, size);
        put_last(run, IN_PROGRESS);
    }
    unlock();
}

void kept_runs_end(const struct run_event *event, epoch_micros started, lsched_nanos duration) {
    bool ok = event->outcome == RUN_SUCCEEDED;
    size_t length = 0;
    const char *bytes = ok ? NULL : run_event_error(event, &length);
    char *error = history_encode_error(bytes, length);
    bytes = run_event_traceback(event, &length);
    char *traceback = history_encode_error(bytes, length);

    lock();
    struct kept_run *run = run_in_progress(event->job, started);
    if (run) {
        tdelete(run, &kept.in_progress, by_job);
        run->job = NULL;
        run->record.outcome = history_outcome_of(event);
        run->record.duration = history_duration(duration);
        run->record.attempt = event->attempt;
        run->record.error = run->error = error;
        run->record.traceback = run->traceback = traceback;
        put_last(run, ok ? SUCCEEDED : FAILED);
    } else {
        free(error);
        free(traceback);
    }
    unlock();
}

void kept_runs_each(const char *key, kept_runs_visit_fn *visit, void *context) {
    lock();
    const struct name *name = find_name(key);
    for (int i = 0; name && i < LISTS; i++) {
        struct kept_run *run;
        TAILQ_FOREACH(run, &name->lists[i].runs, in_list) {
            output_tail_lend(&run->output, &run->record);
            visit(context, &run->record);
        }
    }
    unlock();
}

#include "core/history/backlog.h"

#include "core/base/hash.h"
#include "core/base/tree.h"
#include "core/history/output_tail.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

/* Half of the room is kept for tasks that have little in it, so that a busy one cannot crowd out
 * the nightly backup. */
enum { ROOM = 32 * 1024 * 1024, FAIR_SHARE = 4 * HISTORY_OUTPUT_LIMIT };

/* A batch is copied while jobs wait for the lock. */
enum { BATCH_RUNS = 1000, BATCH_BYTES = 1024 * 1024 };

/* Past this, a row that should be deleted is left to expire. */
enum { MOST_TASKS_TO_ERASE = 50000 };

struct backlog_run {
    const void *key; /* first, so that a pointer to a key can be compared with it */
    TAILQ_ENTRY(backlog_run) link;
    struct run_list *list; /* that it is in, or NULL */
    struct run_record record;
    lsched_nanos began;
    bool taken;   /* the database may have it as running, so it must not be dropped */
    size_t bytes; /* that it counts for, once it has ended */
    char *error, *traceback;
    struct output_tail output;
    char task[];
};

void backlog_init(struct backlog *backlog) {
    *backlog = (struct backlog){0};
    TAILQ_INIT(&backlog->changed);
    TAILQ_INIT(&backlog->printing);
}

/* ---- Runs ---- */

static int by_key(const void *left, const void *right) {
    uintptr_t a = (uintptr_t) * (const void *const *)left;
    uintptr_t b = (uintptr_t) * (const void *const *)right;
    return (a > b) - (a < b);
}

static struct backlog_run *find(const struct backlog *backlog, const void *key) {
    struct backlog_run **found = tfind((void *)&key, &backlog->in_progress, by_key);
    return found ? *found : NULL;
}

/* `list` may be NULL. */
static void move_to(struct backlog_run *run, struct run_list *list) {
    if (run->list == list) return;
    if (run->list) TAILQ_REMOVE(run->list, run, link);
    if ((run->list = list)) TAILQ_INSERT_TAIL(list, run, link);
}

static size_t *share_of(struct backlog *backlog, const struct backlog_run *run) {
    return &backlog->shares[hash_bytes(run->task, strlen(run->task)) % BACKLOG_SHARES];
}

static void free_run(struct backlog *backlog, struct backlog_run *run) {
    backlog->bytes -= run->bytes;
    *share_of(backlog, run) -= run->bytes;
    move_to(run, NULL);
    free(run->error);
    free(run->traceback);
    free(run->output.bytes);
    free(run);
}

/* A start is its run's key in the table. Over a second back, the clock has been set. */
static epoch_micros distinct_start(struct backlog *backlog, epoch_micros time) {
    bool clashes = time <= backlog->last_start && time > backlog->last_start - CIVIL_MICROS;
    return backlog->last_start = clashes ? backlog->last_start + 1 : time;
}

void backlog_begin_run(struct backlog *backlog, const void *key, const char *task, int64_t attempt,
                       struct run_time now) {
    if (find(backlog, key)) return;
    size_t size = strlen(task) + 1;
    struct backlog_run *run = malloc(sizeof *run + size);
    if (run) *run = (struct backlog_run){key, .began = now.instant};
    if (!run || !tsearch(run, &backlog->in_progress, by_key)) {
        losses_add(&backlog->losses, task, now.time);
        free(run);
        return;
    }
    run->record = (struct run_record){memcpy(run->task, task, size),
                                      distinct_start(backlog, now.time), .attempt = attempt};
    move_to(run, &backlog->changed);
}

void backlog_add_output(struct backlog *backlog, const void *key, const char *bytes, size_t size) {
    struct backlog_run *run = find(backlog, key);
    if (!run || !size) return;
    output_tail_add(&run->output, bytes, size);
    if (!run->list) move_to(run, &backlog->printing);
}

static bool has_room(struct backlog *backlog, const struct backlog_run *run) {
    return backlog->bytes < (*share_of(backlog, run) < FAIR_SHARE ? ROOM : ROOM / 2);
}

void backlog_end_run(struct backlog *backlog, const void *key, enum history_outcome outcome,
                     const char *error, const char *traceback, lsched_nanos now) {
    struct backlog_run *run = find(backlog, key);
    if (!run) return;
    tdelete(run, &backlog->in_progress, by_key);
    if (!run->taken && !has_room(backlog, run)) {
        losses_add(&backlog->losses, run->task, run->record.started);
        free_run(backlog, run);
        return;
    }
    run->record.outcome = outcome;
    run->record.duration = history_duration(now - run->began);
    run->record.error = run->error = error ? strdup(error) : NULL;
    run->record.traceback = run->traceback = traceback ? strdup(traceback) : NULL;
    run->bytes = sizeof *run + strlen(run->task) + run->output.room + (error ? strlen(error) : 0) +
                 (traceback ? strlen(traceback) : 0);
    backlog->bytes += run->bytes;
    *share_of(backlog, run) += run->bytes;
    move_to(run, &backlog->changed);
}

void backlog_interrupt_runs(struct backlog *backlog, const char *error, lsched_nanos now) {
    while (backlog->in_progress)
        backlog_end_run(backlog, (*(struct backlog_run **)backlog->in_progress)->key,
                        HISTORY_INTERRUPTED, error, NULL, now);
}

/* ---- Tasks ---- */

static void remove_task(struct backlog *backlog, struct task_copy *copy) {
    tdelete(copy, &backlog->task_tree, task_record_compare);
    backlog->task_count--;
}

bool backlog_save_task(struct backlog *backlog, const struct task_record *task) {
    struct task_copy *copy = task_record_copy(task);
    struct task_copy **place =
        copy ? tsearch(copy, &backlog->task_tree, task_record_compare) : NULL;
    if (!place) {
        free(copy);
        return false;
    }
    if (*place == copy)
        backlog->task_count++;
    else
        free(*place);
    *place = copy;
    if (task->state == TASK_RECORD_ERASED && backlog->task_count > MOST_TASKS_TO_ERASE) {
        remove_task(backlog, copy);
        free(copy);
    }
    return true;
}

/* ---- Batches ---- */

bool backlog_has_changes(const struct backlog *backlog) {
    return backlog->task_tree || !TAILQ_EMPTY(&backlog->changed);
}

void backlog_release_output(struct backlog *backlog) {
    while (!TAILQ_EMPTY(&backlog->printing))
        move_to(TAILQ_FIRST(&backlog->printing), &backlog->changed);
}

static struct run_copy *copy_run(const struct backlog_run *run) {
    struct run_record record = run->record;
    output_tail_lend(&run->output, &record);
    return run_record_copy(&record);
}

static void list_task(void *item, void *batch) {
    struct task_copy *copy = item;
    copy->next = ((struct batch *)batch)->tasks;
    ((struct batch *)batch)->tasks = copy;
}

static void keep(void *task) {
    (void)task;
}

/* Every task goes with the first batch, so that none is behind its runs. */
struct batch backlog_take(struct backlog *backlog) {
    struct batch batch = {0};
    tree_each(backlog->task_tree, list_task, &batch);
    tdestroy(backlog->task_tree, keep);
    backlog->task_tree = NULL;
    backlog->task_count = 0;

    struct run_copy **end = &batch.runs;
    struct backlog_run *run = TAILQ_FIRST(&backlog->changed), *next;
    for (size_t count = 0, bytes = 0; run && count < BATCH_RUNS && bytes < BATCH_BYTES;
         count++, run = next) {
        next = TAILQ_NEXT(run, link);
        bool has_ended = run->record.outcome != HISTORY_RUNNING;
        if ((*end = copy_run(run))) {
            run->taken = true;
            bytes += (*end)->record.output_size;
            end = &(*end)->next;
        } else if (has_ended) {
            losses_add(&backlog->losses, run->task, run->record.started);
        }
        has_ended ? free_run(backlog, run) : move_to(run, NULL);
    }
    return batch;
}

void backlog_give_up(struct backlog *backlog, struct batch *batch) {
    for (const struct run_copy *each = batch->runs; each; each = each->next)
        if (each->record.outcome != HISTORY_RUNNING)
            losses_add(&backlog->losses, each->record.task, each->record.started);
    batch_free(batch);
}

void batch_free(struct batch *batch) {
    task_copies_free(batch->tasks);
    run_copies_free(batch->runs);
    *batch = (struct batch){0};
}

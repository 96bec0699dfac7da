#include "host/command/history/saved_tasks.h"

#include "host/command/history/stored_progress.h"
#include "host/command/log/logger.h"
#include "host/command/status/process_stats.h"
#include "host/job/job_control.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

/* A task that comes after loading may come at any time, so it is waited for this long. */
#define LATE_TASK_LIFE (30 * CIVIL_DAY * CIVIL_MICROS)

struct saved_task {
    struct task_record record; /* first, so that a record can be compared with it */
    LIST_ENTRY(saved_task) link;
    char *schedule;
    struct task_key key;
    struct job *job;     /* NULL, or has a reference */
    uint64_t generation; /* of the script that has claimed it, or 0 */
    bool inherited;      /* the record is an earlier process's, and nothing has claimed it yet */
    bool changed;        /* its job has run or been steered */
    int64_t first_free;  /* in the first of a name: no ordinal below this is free */
    char name[];
};

static struct {
    pthread_mutex_t lock; /* guards all this, the tasks, and each job's `saved` */
    struct recorder *recorder;
    void *tree; /* by name and ordinal */
    LIST_HEAD(, saved_task) all;
    uint64_t generation;
    bool script_loaded;
} saved = {.lock = PTHREAD_MUTEX_INITIALIZER, .generation = 1};

void saved_tasks_open(struct recorder *recorder) {
    pthread_mutex_lock(&saved.lock);
    saved.recorder = recorder;
    pthread_mutex_unlock(&saved.lock);
}

/* ---- The table. Under the lock. ---- */

static struct saved_task *find(const char *name, int64_t ordinal) {
    struct saved_task **found =
        tfind(&(struct task_record){name, .ordinal = ordinal}, &saved.tree, task_record_compare);
    return found ? *found : NULL;
}

/* NULL if out of memory. */
static struct saved_task *add(const char *name, int64_t ordinal) {
    size_t size = strlen(name) + 1;
    struct saved_task *task = calloc(1, sizeof *task + size);
    if (!task) return NULL;
    task->record =
        (struct task_record){memcpy(task->name, name, size), ordinal, .declared = history_now()};
    if (!tsearch(task, &saved.tree, task_record_compare)) {
        free(task);
        return NULL;
    }
    LIST_INSERT_HEAD(&saved.all, task, link);
    return task;
}

static void erase(struct saved_task *task) {
    tdelete(task, &saved.tree, task_record_compare);
    LIST_REMOVE(task, link);
    free(task->schedule);
    free(task);
}

static void set_schedule(struct saved_task *task, char *schedule) {
    free(task->schedule);
    task->record.schedule = task->schedule = schedule;
}

static bool is_claimed(const struct saved_task *task) {
    return task->job || task->generation == saved.generation;
}

/* The first of the job's name that nothing has claimed. NULL if out of memory. */
static struct saved_task *first_free(const struct job *job) {
    char name[HISTORY_NAME_SIZE];
    history_encode_name(job->name->bytes, job->name->length, name);
    struct saved_task *first = find(name, 0), *task;
    int64_t ordinal = first ? first->first_free : 0;
    while ((task = find(name, ordinal)) && is_claimed(task)) ordinal++;
    if (first) first->first_free = ordinal;
    return task ? task : add(name, ordinal);
}

static void unclaim(struct saved_task *task) {
    struct saved_task *first = find(task->name, 0);
    if (first && first->first_free > task->record.ordinal) first->first_free = task->record.ordinal;
    task->generation = 0;
}

static void release_job(struct saved_task *task) {
    task->job->extra->saved = NULL;
    shareable_release(&task->job->base);
    task->job = NULL;
}

static void write_as(const struct saved_task *task, enum task_record_state state) {
    struct task_record record = task->record;
    record.state = state;
    record.updated = history_now();
    recorder_write(saved.recorder, NULL, &record);
}

/* Only in the database: in this process a task that comes late may still claim the record. */
static void mark_if_removed(const struct saved_task *task) {
    const struct task_record *record = &task->record;
    bool awaited = record->late && record->updated > history_now() - LATE_TASK_LIFE;
    if (!is_claimed(task) && !awaited && record->state != TASK_RECORD_REMOVED)
        write_as(task, TASK_RECORD_REMOVED);
}

/* ---- Following a job ---- */

static void update(struct saved_task *task, const struct run_event *event) {
    struct task_record *record = &task->record;
    int64_t missed = record->counts.missed;
    stored_progress_update(record, task->job, event);
    if (record->counts.missed > missed) record->totals.missed += record->counts.missed - missed;
}

void saved_tasks_note_run(const struct job *job, const struct run_event *event,
                          const struct run_report *run) {
    pthread_mutex_lock(&saved.lock);
    struct saved_task *task = event ? job->extra->saved : NULL;
    if (task) {
        task->changed = true;
        update(task, event);
        /* Until it ends, a run counts as the failure that it would be after a crash. */
        struct task_counts *totals = &task->record.totals;
        if (run->outcome == HISTORY_RUNNING) {
            totals->runs++;
            totals->failures++;
        } else if (run->outcome != HISTORY_FAILED) {
            totals->failures--;
        }
        if (run->outcome == HISTORY_SUCCEEDED) task->record.succeeded = task->record.updated;
    }
    recorder_write(saved.recorder, run, task ? &task->record : NULL);
    pthread_mutex_unlock(&saved.lock);
}

/* A task that ends with its host or its script has not finished. */
static void end(struct saved_task *task) {
    const struct scheduler *scheduler = task->job->scheduler;
    bool finished = task->record.state == TASK_RECORD_FINISHED ||
                    (lsched_state(scheduler->pool) == LSCHED_RUNNING &&
                     scheduler->host->reload_state != RELOAD_STATE_RETIRED);
    release_job(task);
    if (task->record.late) unclaim(task);
    if (!finished) return;
    task->record.state = TASK_RECORD_FINISHED;
    write_as(task, task->record.late ? TASK_RECORD_ERASED : TASK_RECORD_FINISHED);
    if (task->record.late) erase(task);
}

static void save(struct job *job, bool is_change) {
    pthread_mutex_lock(&saved.lock);
    struct saved_task *task = job->extra->saved;
    if (task && job->ended) {
        end(task);
    } else if (task) {
        task->changed |= is_change;
        update(task, NULL);
        recorder_write(saved.recorder, NULL, &task->record);
    }
    pthread_mutex_unlock(&saved.lock);
}

void saved_tasks_note_change(struct job *job) {
    save(job, true);
}

static void save_job(struct job *job) {
    save(job, false);
}

/* ---- Claiming a record ---- */

/* What a script submits is part of its start, so each process needs it done. */
static bool is_saved(const struct job *job, struct task_key key) {
    return job->recorded && (key.schedule & ~(uint32_t)TRAIT_AWAITED) != SCHEDULE_AT_ONCE;
}

static void restore_metrics(const struct job *job, const struct task_record *record) {
    if (job->kind != LSCHED_ONCE) metric_names_restore(&process_stats.names, job->name, record);
}

/* Under the lock. Takes the schedule. */
static void claim(struct saved_task *task, struct job *job, struct task_key key, char *schedule) {
    if (task->inherited) restore_metrics(job, &task->record);
    set_schedule(task, schedule);
    task->key = key;
    task->generation = saved.generation;
    task->inherited = task->changed = false;
    task->record.schedule_hash = key.schedule & ~(uint32_t)TRAIT_AWAITED;
    task->record.late = job->extra->identity != 0;
    shareable_retain(&job->base);
    task->job = job;
    job->extra->saved = task;
}

/* Sets `transfer`, if that is not NULL and the job has a record from an earlier process. */
static void attach(struct job *job, struct task_key key, struct transfer *transfer) {
    if (!is_saved(job, key) || job->extra->saved) return;
    char *schedule = job_try_extra(job) ? stored_schedule_new(job) : NULL;
    pthread_mutex_lock(&saved.lock);
    struct saved_task *task = schedule ? first_free(job) : NULL;
    if (task && task->inherited && transfer) {
        uint64_t missed;
        *transfer = stored_progress_transfer(&task->record, job, key, schedule, &missed);
        task->record.totals.missed += (int64_t)missed;
    }
    if (task) claim(task, job, key, schedule);
    pthread_mutex_unlock(&saved.lock);
    if (task) return;
    free(schedule);
    log_printf(&LOGGER_SETUP, LSCHED_LOG_ERROR, job->name, "will not be remembered: %s",
               lsched_strerror(LSCHED_NO_MEMORY));
}

static void attach_job(struct job *job, struct task_key key) {
    attach(job, key, NULL);
    pthread_mutex_lock(&saved.lock);
    struct saved_task *task = job->extra->saved;
    if (task) {
        task->record.times = (int64_t)job->extra->times;
        task->record.counts.missed = (int64_t)job->extra->missed;
    }
    pthread_mutex_unlock(&saved.lock);
}

static struct transfer take_record(struct job *job, struct task_key key) {
    struct transfer transfer = {0};
    attach(job, key, &transfer);
    return transfer;
}

static void detach(struct job *job, bool has_successor) {
    pthread_mutex_lock(&saved.lock);
    struct saved_task *task = job->extra->saved;
    if (task) {
        release_job(task);
        unclaim(task);
        if (!has_successor) mark_if_removed(task);
    }
    pthread_mutex_unlock(&saved.lock);
}

/* ---- All of them ---- */

static void begin_generation(void) {
    pthread_mutex_lock(&saved.lock);
    saved.generation++;
    for (struct saved_task *task = LIST_FIRST(&saved.all); task; task = LIST_NEXT(task, link))
        task->first_free = 0;
    pthread_mutex_unlock(&saved.lock);
}

void saved_tasks_end_loading(void) {
    pthread_mutex_lock(&saved.lock);
    saved.script_loaded = true;
    for (struct saved_task *task = LIST_FIRST(&saved.all); task; task = LIST_NEXT(task, link))
        mark_if_removed(task);
    pthread_mutex_unlock(&saved.lock);
}

static void forget(const struct host *host) {
    pthread_mutex_lock(&saved.lock);
    for (struct saved_task *task = LIST_FIRST(&saved.all); task; task = LIST_NEXT(task, link))
        if (task->job && task->job->scheduler->host == host) release_job(task);
    pthread_mutex_unlock(&saved.lock);
}

const struct task_store SAVED_TASKS = {.inherit = take_record,
                                       .attach = attach_job,
                                       .save = save_job,
                                       .detach = detach,
                                       .begin_generation = begin_generation,
                                       .end_loading = saved_tasks_end_loading,
                                       .forget = forget};

/* ---- Records from earlier processes ---- */

static void inherit(const struct task_record *record) {
    char *schedule = strdup(record->schedule);
    struct saved_task *task = schedule ? add(record->name, record->ordinal) : NULL;
    if (!task) {
        free(schedule);
        logger_note(LSCHED_LOG_ERROR, "task \"%s\" cannot be restored: %s", record->name,
                    lsched_strerror(LSCHED_NO_MEMORY));
        return;
    }
    task->record = *record;
    task->record.name = task->name;
    set_schedule(task, schedule);
    task->inherited = true;
    if (saved.script_loaded) mark_if_removed(task);
}

/* For a task that has started without its record. Returns the transfer, if it is not too late. */
static struct transfer catch_up(struct saved_task *task, struct task_record earlier) {
    struct transfer transfer = {0};
    struct job *job = task->job;
    if (job && !task->changed && job->scheduler->host->reload_state == RELOAD_STATE_CURRENT) {
        struct turn unused;
        uint64_t missed = 0;
        if (task_freeze(job->scheduler->pool, job->id, &unused) == FREEZE_WAITING)
            transfer = stored_progress_transfer(&earlier, job, task->key, task->schedule, &missed);
        else
            transfer_thaw(job);
        earlier.totals.missed += (int64_t)missed;
    }
    if (job) restore_metrics(job, &earlier);
    struct task_record *record = &task->record;
    record->totals.runs += earlier.totals.runs;
    record->totals.failures += earlier.totals.failures;
    record->totals.missed += earlier.totals.missed;
    record->declared = earlier.declared;
    if (!record->succeeded) record->succeeded = earlier.succeeded;
    recorder_write(saved.recorder, NULL, record);
    return transfer;
}

void saved_tasks_restore(const struct task_copy *records) {
    for (; records; records = records->next) {
        const struct task_record *record = &records->record;
        pthread_mutex_lock(&saved.lock);
        struct saved_task *task = find(record->name, record->ordinal);
        if (!task) inherit(record);
        struct transfer transfer = task ? catch_up(task, *record) : (struct transfer){0};
        struct job *job = task ? task->job : NULL;
        if (job) shareable_retain(&job->base);
        pthread_mutex_unlock(&saved.lock);
        if (!job) continue;
        if (transfer.successor)
            transfer_complete(&transfer, true);
        else if (record->paused && record->state != TASK_RECORD_FINISHED)
            job_set_paused(job, true);
        shareable_release(&job->base);
    }
}

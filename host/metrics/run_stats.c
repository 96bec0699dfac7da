#include "host/metrics/run_stats.h"

#include "core/base/chunks.h"
#include "core/calendar/wall_clock.h"
#include "host/base/excerpt.h"

#include <stdlib.h>
#include <string.h>

void run_stats_free(struct run_stats *run_stats) {
    for (unsigned chunk = 0; chunk < CHUNKS; chunk++) {
        struct task_stats *task = run_stats->chunks[chunk];
        for (size_t i = 0; task && i < chunk_size(chunk); i++) {
            struct recent_runs *recent = task[i].recent;
            if (recent) free(recent->error);
            free(recent);
        }
        free(task);
    }
    for (int i = 0; i <= LSCHED_MAX_WORKERS; i++) free(run_stats->counters[i]);
    pthread_mutex_destroy(&run_stats->lock);
    free(run_stats);
}

/* ---- Finding a task's statistics ---- */

/* NULL if its chunk does not exist. */
static struct task_stats *slot_of(struct run_stats *run_stats, lsched_id id) {
    unsigned chunk = chunk_of(task_index(id));
    struct task_stats *task = atomic_load_explicit(&run_stats->chunks[chunk], memory_order_acquire);
    return task ? &task[index_in_chunk(task_index(id))] : NULL;
}

static bool is_of(const struct task_stats *task, lsched_id id) {
    return task && atomic_load_explicit(&task->id, memory_order_acquire) == id;
}

struct task_stats *run_stats_find(struct run_stats *run_stats, lsched_id id) {
    struct task_stats *task = slot_of(run_stats, id);
    return is_of(task, id) ? task : NULL;
}

static struct task_stats *add_chunk(struct run_stats *run_stats, lsched_id id) {
    unsigned chunk = chunk_of(task_index(id));
    struct task_stats *none = NULL, *task = calloc(chunk_size(chunk), sizeof *task);
    if (!atomic_compare_exchange_strong(&run_stats->chunks[chunk], &none, task)) free(task);
    return slot_of(run_stats, id);
}

/* NULL if out of memory. */
static struct recent_runs *recent_runs_of(struct task_stats *task) {
    struct recent_runs *recent = counter_get(task->recent);
    if (!recent) task->recent = recent = calloc(1, sizeof *recent);
    return recent;
}

/* ---- Times ---- */

epoch_micros run_stats_time(struct run_stats *run_stats, lsched_nanos instant) {
    enum { READING_ERROR = CIVIL_MICROS / 10 };
    lsched_nanos now = lsched_now(run_stats->scheduler->pool);
    epoch_micros origin = (nanos_read(CLOCK_REALTIME) - now) / LSCHED_MICROSECOND;
    if (llabs(origin - run_stats->origin) > READING_ERROR) run_stats->origin = origin;
    return run_stats->origin + instant / LSCHED_MICROSECOND;
}

/* From the top of a packed run: its start in milliseconds on the scheduler's clock; its duration in
 * seconds, as a float without its sign and its last bits; and two flags. */
enum { FAILED = 1, KEPT = 2, FLAG_BITS = 2, DURATION_BITS = 22, DROPPED_BITS = 31 - DURATION_BITS };

union float_bits {
    float value;
    uint32_t bits;
};

static packed_run pack(lsched_nanos began, lsched_nanos duration, unsigned flags) {
    union float_bits seconds = {(float)duration * (1.0F / LSCHED_SECOND)};
    uint32_t rounded = (seconds.bits + (1U << (DROPPED_BITS - 1))) >> DROPPED_BITS;
    return ((uint64_t)began / LSCHED_MILLISECOND << DURATION_BITS | rounded) << FLAG_BITS | flags;
}

static struct past_run unpack(packed_run run, epoch_micros origin) {
    uint32_t rounded = (run >> FLAG_BITS) & ((1U << DURATION_BITS) - 1);
    union float_bits seconds = {.bits = rounded << DROPPED_BITS};
    /* The end of its millisecond, so that no run seems to start before its time. */
    epoch_micros started =
        (epoch_micros)((run >> (DURATION_BITS + FLAG_BITS)) + 1) * (CIVIL_MICROS / 1000);
    return (struct past_run){
        origin + started, history_duration((lsched_nanos)((double)seconds.value * LSCHED_SECOND)),
        run & FAILED, run & KEPT};
}

/* ---- Recording ---- */

/* NULL if out of memory. */
static struct counters *counters_of(struct run_stats *run_stats, const struct lsched_run *run) {
    _Atomic(struct counters *) *place =
        &run_stats->counters[run->place == LSCHED_HOME ? 0 : run->place];
    struct counters *counters = counter_get(*place);
    if (!counters) *place = counters = calloc(1, sizeof *counters);
    return counters;
}

/* Takes `error`, which may be NULL. The task has recent runs. */
static void set_error(struct run_stats *run_stats, struct task_stats *task, char *error,
                      lsched_nanos time) {
    struct recent_runs *recent = task->recent;
    pthread_mutex_lock(&run_stats->lock);
    free(recent->error);
    recent->error = error;
    recent->failed_at = time;
    pthread_mutex_unlock(&run_stats->lock);
    task->has_error = error != NULL;
}

/* The task's statistics, which are blank if it had none. NULL if out of memory. */
static inline struct task_stats *claim(struct run_stats *run_stats, lsched_id id,
                                       lsched_nanos began) {
    struct task_stats *task = slot_of(run_stats, id);
    if (!task && !(task = add_chunk(run_stats, id))) return NULL;
    counter_set(task->began, began);
    if (is_of(task, id)) return task;
    if (task->has_error) set_error(run_stats, task, NULL, 0);
    counter_set(task->recorded, 0);
    counter_set(task->failing, false);
    atomic_store_explicit(&task->id, id, memory_order_release);
    return task;
}

static lsched_nanos read_clock(const struct run_stats *run_stats) {
    const struct scheduler *scheduler = run_stats->scheduler;
    return scheduler->virtual_clock ? lsched_now(scheduler->pool) : nanos_now();
}

static void note_beginning(struct run_listener *listener, const struct run_event *event) {
    struct run_stats *run_stats = (struct run_stats *)listener;
    const struct lsched_run *run = event->run;
    /* A pool that is behind reads a coarse clock, whose tick is longer than many runs. */
    lsched_nanos began = read_clock(run_stats);
    if (!claim(run_stats, run->id, began)) return;
    struct counters *counters = counters_of(run_stats, run);
    if (counters) histogram_add(&counters->lateness, began > run->due ? began - run->due : 0);
}

static void remember(struct task_stats *task, packed_run run) {
    struct recent_runs *recent = recent_runs_of(task);
    if (!recent) return;
    uint32_t recorded = counter_get(task->recorded);
    counter_set(recent->runs[recorded % RECENT_RUNS], run);
    recorded = recorded + 1 < 2 * RECENT_RUNS ? recorded + 1 : RECENT_RUNS;
    atomic_store_explicit(&task->recorded, recorded, memory_order_release);
}

static void count_by_name(struct name_counters *name, lsched_nanos ended,
                          enum run_outcome outcome) {
    counter_add(name->runs, 1);
    if (outcome == RUN_FAILED) counter_add(name->failures, 1);
    if (outcome == RUN_SUCCEEDED) counter_set(name->succeeded, ended);
}

static void note_error(struct run_stats *run_stats, struct task_stats *task,
                       const struct run_event *event) {
    size_t length;
    const char *error = run_event_error(event, &length);
    bool final = event->ends_task || event->job->outcome == OUTCOME_CANCELLED;
    if (run_stats->on_failure) run_stats->on_failure(event->job->name, error, length, final);
    if (!final && task && recent_runs_of(task))
        set_error(run_stats, task, excerpt_of_error(error, length), nanos_read(CLOCK_REALTIME));
}

/* `task` is NULL if the job was given up between runs. */
__attribute__((cold)) static void keep(struct run_stats *run_stats, struct task_stats *task,
                                       const struct run_event *event, lsched_nanos began,
                                       lsched_nanos duration) {
    if (task) counter_set(task->printed, false);
    if (run_stats->keep_run) run_stats->keep_run(event, run_stats_time(run_stats, began), duration);
}

static void note_end(struct run_listener *listener, const struct run_event *event) {
    struct run_stats *run_stats = (struct run_stats *)listener;
    const struct job *job = event->job;
    const struct lsched_run *run = event->run;
    struct task_stats *task = run ? run_stats_find(run_stats, run->id) : NULL;
    bool ok = event->outcome == RUN_SUCCEEDED;
    if (!ok && !(event->outcome == RUN_INTERRUPTED && job->extra->lost))
        note_error(run_stats, task, event);
    if (!task) {
        if (!ok) keep(run_stats, NULL, event, read_clock(run_stats), 0);
        return;
    }
    lsched_nanos began = counter_get(task->began), ended = read_clock(run_stats);
    lsched_nanos duration = ended - began;
    counter_set(task->began, NOT_RUNNING);
    counter_set(task->failing, !ok);
    /* A task's recent runs end with it, and its failures must not seem to be its last word. */
    bool kept = !ok || counter_get(task->printed) || (run->last && task->has_error);
    if (kept) keep(run_stats, task, event, began, duration);
    struct counters *counters = counters_of(run_stats, run);
    if (!counters) return;
    histogram_add(&counters->duration, duration);
    if (event->outcome == RUN_FAILED) counter_add(counters->failures, 1);
    /* One-shots often have a name each, which would use the labels up. */
    if (job->kind != LSCHED_ONCE) {
        if (!counter_get(task->recorded))
            task->name = (uint16_t)metric_names_add(run_stats->names, job->name);
        if (task->name != NO_METRIC_NAME)
            count_by_name(&counters->names[task->name], ended, event->outcome);
    }
    if (!run->last) remember(task, pack(began, duration, (ok ? 0 : FAILED) | (kept ? KEPT : 0)));
}

bool run_stats_note_output(const struct job *job, epoch_micros *started) {
    struct run_stats *run_stats = job->scheduler->run_stats;
    struct task_stats *task = run_stats ? run_stats_find(run_stats, job->id) : NULL;
    lsched_nanos began = task ? counter_get(task->began) : NOT_RUNNING;
    if (began == NOT_RUNNING || !run_stats->keep_run) return false;
    counter_set(task->printed, true);
    *started = run_stats_time(run_stats, began);
    return true;
}

struct run_stats *run_stats_new(struct scheduler *scheduler, struct metric_names *names,
                                failure_fn *on_failure) {
    struct run_stats *run_stats = calloc(1, sizeof *run_stats);
    if (!run_stats) return NULL;
    run_stats->scheduler = scheduler;
    run_stats->names = names;
    run_stats->on_failure = on_failure;
    pthread_mutex_init(&run_stats->lock, NULL);
    run_stats->listener = (struct run_listener){note_beginning, note_end, NULL};
    scheduler_listen(scheduler, &run_stats->listener);
    return run_stats;
}

void run_stats_inherit(const struct job *successor, const struct job *old) {
    struct run_stats *run_stats = successor->scheduler->run_stats;
    struct past_runs past = run_stats_recall(old->scheduler->run_stats, old->id);
    const struct task_stats *before = run_stats_find(old->scheduler->run_stats, old->id);
    struct task_stats *task =
        before && past.run_count ? claim(run_stats, successor->id, NOT_RUNNING) : NULL;
    struct recent_runs *recent = task ? recent_runs_of(task) : NULL;
    if (!recent) {
        free(past.error);
        return;
    }
    for (unsigned i = 0; i < RECENT_RUNS; i++)
        counter_set(recent->runs[i], counter_get(before->recent->runs[i]));
    if (successor->kind != LSCHED_ONCE)
        task->name = (uint16_t)metric_names_add(run_stats->names, successor->name);
    task->recorded = before->recorded;
    task->failing = past.runs[past.run_count - 1].failed;
    set_error(run_stats, task, past.error, past.failed_at);
}

void run_stats_count_missed(const struct job *job, uint64_t runs) {
    if (job->kind == LSCHED_ONCE) return;
    struct run_stats *run_stats = job->scheduler->run_stats;
    const struct task_stats *task = run_stats_find(run_stats, job->id);
    unsigned name =
        task && task->recorded ? task->name : metric_names_add(run_stats->names, job->name);
    if (name != NO_METRIC_NAME) run_stats->names->list[name].missed += runs;
}

/* ---- Reading ---- */

struct past_runs run_stats_recall(struct run_stats *run_stats, lsched_id id) {
    struct past_runs past = {0};
    struct task_stats *task = run_stats_find(run_stats, id);
    struct recent_runs *recent = task ? task->recent : NULL;
    if (!recent) return past;
    uint32_t recorded = task->recorded;
    epoch_micros origin = run_stats_time(run_stats, 0);
    for (uint32_t i = recorded > RECENT_RUNS ? recorded - RECENT_RUNS : 0; i < recorded; i++)
        past.runs[past.run_count++] = unpack(counter_get(recent->runs[i % RECENT_RUNS]), origin);
    pthread_mutex_lock(&run_stats->lock);
    past.error = recent->error ? strdup(recent->error) : NULL;
    past.failed_at = recent->failed_at;
    pthread_mutex_unlock(&run_stats->lock);
    if (is_of(task, id)) return past;

    /* The task has ended, and these may be the runs of the next one in its slot. */
    free(past.error);
    return (struct past_runs){0};
}

int64_t run_stats_last_duration(struct run_stats *run_stats, lsched_id id) {
    const struct task_stats *task = run_stats_find(run_stats, id);
    uint32_t recorded = task ? task->recorded : 0;
    if (!recorded) return 0;
    return unpack(counter_get(task->recent->runs[(recorded - 1) % RECENT_RUNS]), 0).duration;
}

void run_stats_sum(struct run_stats *run_stats, struct counters *sum) {
    struct scheduler *scheduler = run_stats->scheduler;
    lsched_nanos origin =
        scheduler->virtual_clock ? 0 : wall_clock_read(scheduler->pool).origin * LSCHED_MICROSECOND;
    for (int i = 0; i <= LSCHED_MAX_WORKERS; i++) {
        const struct counters *counters = run_stats->counters[i];
        if (counters) counters_merge(sum, counters, origin);
    }
}

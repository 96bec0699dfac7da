#include "host/command/status/run_stats.h"

#include "core/calendar/wall_clock.h"
#include "host/command/status/excerpt.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct ledger *ledger_new(struct scheduler *scheduler, struct journal *journal) {
    struct ledger *ledger = calloc(1, sizeof *ledger);
    if (!ledger) return NULL;
    ledger->scheduler = scheduler;
    ledger->journal = journal;
    pthread_mutex_init(&ledger->lock, NULL);
    return ledger;
}

static size_t chunk_size(unsigned chunk) {
    return (size_t)FIRST_CHUNK << chunk;
}

void ledger_free(struct ledger *ledger) {
    for (unsigned chunk = 0; chunk < CHUNKS; chunk++) {
        struct trace *traces = ledger->chunks[chunk];
        for (size_t i = 0; traces && i < chunk_size(chunk); i++) {
            struct history *history = traces[i].history;
            if (history) free(history->error);
            free(history);
        }
        free(traces);
    }
    for (int i = 0; i <= LSCHED_MAX_WORKERS; i++) free(ledger->tallies[i]);
    pthread_mutex_destroy(&ledger->lock);
    free(ledger);
}

/* ---- Finding a trace ---- */

static unsigned chunk_of(lsched_id id) {
    return 31 - (unsigned)__builtin_clz(task_index(id) / FIRST_CHUNK + 1);
}

/* NULL if its chunk does not exist. */
static struct trace *slot_of(struct ledger *ledger, lsched_id id) {
    unsigned chunk = chunk_of(id);
    struct trace *traces = atomic_load_explicit(&ledger->chunks[chunk], memory_order_acquire);
    return traces ? &traces[task_index(id) + FIRST_CHUNK - chunk_size(chunk)] : NULL;
}

static bool is_of(const struct trace *trace, lsched_id id) {
    return trace && atomic_load_explicit(&trace->id, memory_order_acquire) == id;
}

struct trace *ledger_find(struct ledger *ledger, lsched_id id) {
    struct trace *trace = slot_of(ledger, id);
    return is_of(trace, id) ? trace : NULL;
}

static struct trace *add_chunk(struct ledger *ledger, lsched_id id) {
    unsigned chunk = chunk_of(id);
    struct trace *none = NULL, *traces = calloc(chunk_size(chunk), sizeof *traces);
    if (!atomic_compare_exchange_strong(&ledger->chunks[chunk], &none, traces)) free(traces);
    return slot_of(ledger, id);
}

/* NULL if out of memory. */
static struct history *history_of(struct trace *trace) {
    struct history *history = tally_get(trace->history);
    if (!history) trace->history = history = calloc(1, sizeof *history);
    return history;
}

/* ---- Recording ---- */

/* NULL if out of memory. */
static struct tally *tally_of(struct ledger *ledger, const struct lsched_run *run) {
    _Atomic(struct tally *) *place = &ledger->tallies[run->place == LSCHED_HOME ? 0 : run->place];
    struct tally *tally = tally_get(*place);
    if (!tally) *place = tally = calloc(1, sizeof *tally);
    return tally;
}

/* Takes `error`, which may be NULL. The trace has a history. */
static void set_error(struct ledger *ledger, struct trace *trace, char *error, lsched_nanos time) {
    struct history *history = trace->history;
    pthread_mutex_lock(&ledger->lock);
    free(history->error);
    history->error = error;
    history->failed_at = time;
    pthread_mutex_unlock(&ledger->lock);
    trace->has_error = error != NULL;
}

/* The task's trace, which is blank if it had none. NULL if out of memory. */
static inline struct trace *claim(struct ledger *ledger, lsched_id id, lsched_nanos began) {
    struct trace *trace = slot_of(ledger, id);
    if (!trace && !(trace = add_chunk(ledger, id))) return NULL;
    tally_set(trace->began, began);
    if (is_of(trace, id)) return trace;
    if (trace->has_error) set_error(ledger, trace, NULL, 0);
    trace->missed = 0;
    tally_set(trace->recorded, 0);
    tally_set(trace->failing, false);
    atomic_store_explicit(&trace->id, id, memory_order_release);
    return trace;
}

void ledger_declared(const struct job *job) {
    journal_number(job->scheduler->ledger->journal, job->name);
}

static void note_beginning(struct run_listener *listener, const struct run_event *event) {
    struct ledger *ledger = (struct ledger *)listener;
    const struct lsched_run *run = event->run;
    if (!claim(ledger, run->id, run->started)) return;
    struct tally *tally = tally_of(ledger, run);
    if (tally) spread_add(&tally->lateness, run->started - run->due);
}

/* From the clock that gave its start, which in a saturated pool is the cheap one. */
static lsched_nanos time_of_end(const struct ledger *ledger, const struct lsched_run *run) {
    if (ledger->scheduler->virtual_clock) return lsched_now(run->pool);
    bool coarse = run->started - run->due >= PLAINLY_LATE && run->place != LSCHED_HOME;
    return coarse ? nanos_coarse() : nanos_now();
}

static void remember(struct trace *trace, lsched_nanos began, lsched_nanos duration, bool failed) {
    struct history *history = history_of(trace);
    if (!history) return;
    float seconds = (float)duration * (1.0F / LSCHED_SECOND);
    struct past_run run = {(uint32_t)(began / LSCHED_SECOND), failed ? -seconds : seconds};
    uint32_t recorded = tally_get(trace->recorded);
    tally_set(history->runs[recorded % RECENT_RUNS], run);
    recorded = recorded + 1 < 2 * RECENT_RUNS ? recorded + 1 : RECENT_RUNS;
    atomic_store_explicit(&trace->recorded, recorded, memory_order_release);
}

static void count_by_name(struct name_tally *name, lsched_nanos ended, enum run_outcome outcome,
                          uint64_t missed) {
    tally_add(name->runs, 1);
    if (missed) tally_add(name->missed, missed);
    if (outcome == RUN_FAILED) tally_add(name->failures, 1);
    if (outcome == RUN_SUCCEEDED) tally_set(name->succeeded, ended);
}

static void note_error(struct ledger *ledger, struct trace *trace, const struct run_event *event) {
    size_t length;
    const char *error = run_event_error(event, &length);
    bool final = event->ends_task || event->job->outcome == OUTCOME_CANCELLED;
    journal_add_failure(ledger->journal, event->job->name, error, length, final);
    if (!final && trace && history_of(trace))
        set_error(ledger, trace, excerpt_new(error, length, EXCERPT_ERROR),
                  nanos_read(CLOCK_REALTIME));
}

static void note_end(struct run_listener *listener, const struct run_event *event) {
    struct ledger *ledger = (struct ledger *)listener;
    const struct job *job = event->job;
    const struct lsched_run *run = event->run;
    struct trace *trace = run ? ledger_find(ledger, run->id) : NULL;
    bool ok = event->outcome == RUN_SUCCEEDED;
    if (!ok && !(event->outcome == RUN_INTERRUPTED && job->annex->lost))
        note_error(ledger, trace, event);
    struct tally *tally = trace ? tally_of(ledger, run) : NULL;
    if (!tally) return;
    lsched_nanos began = tally_get(trace->began), ended = time_of_end(ledger, run);
    lsched_nanos duration = ended > began ? ended - began : 0;
    tally_set(trace->began, NOT_RUNNING);
    tally_set(trace->failing, !ok);
    spread_add(&tally->duration, duration);
    if (event->outcome == RUN_FAILED) tally_add(tally->failures, 1);
    /* One-shots often have a name each, which would use the labels up. */
    if (job->kind != LSCHED_ONCE) {
        if (!tally_get(trace->recorded))
            trace->name = (uint16_t)journal_number(ledger->journal, job->name);
        uint64_t missed = job->annex->missed;
        if (trace->name != JOURNAL_UNNUMBERED)
            count_by_name(&tally->names[trace->name], ended, event->outcome,
                          missed - trace->missed);
        trace->missed = missed;
    }
    if (!run->last) remember(trace, began, duration, !ok);
}

void ledger_listen(struct ledger *ledger) {
    ledger->listener = (struct run_listener){note_beginning, note_end, NULL};
    scheduler_listen(ledger->scheduler, &ledger->listener);
}

void ledger_inherit(const struct job *heir, const struct job *old) {
    struct ledger *ledger = heir->scheduler->ledger;
    struct recollection past = ledger_recall(old->scheduler->ledger, old->id);
    struct trace *trace = past.run_count ? claim(ledger, heir->id, NOT_RUNNING) : NULL;
    struct history *history = trace ? history_of(trace) : NULL;
    if (!history) {
        free(past.error);
        return;
    }
    for (unsigned i = 0; i < past.run_count; i++) tally_set(history->runs[i], past.runs[i]);
    if (heir->kind != LSCHED_ONCE)
        trace->name = (uint16_t)journal_number(ledger->journal, heir->name);
    trace->missed = old->annex->missed;
    trace->recorded = past.run_count;
    trace->failing = signbit(past.runs[past.run_count - 1].seconds);
    set_error(ledger, trace, past.error, past.failed_at);
}

/* ---- Reading ---- */

struct recollection ledger_recall(struct ledger *ledger, lsched_id id) {
    struct recollection past = {0};
    struct trace *trace = ledger_find(ledger, id);
    struct history *history = trace ? trace->history : NULL;
    if (!history) return past;
    uint32_t recorded = trace->recorded;
    for (uint32_t i = recorded > RECENT_RUNS ? recorded - RECENT_RUNS : 0; i < recorded; i++)
        past.runs[past.run_count++] = tally_get(history->runs[i % RECENT_RUNS]);
    pthread_mutex_lock(&ledger->lock);
    past.error = history->error ? strdup(history->error) : NULL;
    past.failed_at = history->failed_at;
    pthread_mutex_unlock(&ledger->lock);
    if (is_of(trace, id)) return past;

    /* The task has ended, and this may be the past of the next one in its slot. */
    free(past.error);
    return (struct recollection){0};
}

void ledger_sum(struct ledger *ledger, struct tally *sum) {
    struct scheduler *scheduler = ledger->scheduler;
    lsched_nanos origin =
        scheduler->virtual_clock ? 0 : wall_clock_read(scheduler->pool).origin * LSCHED_MICROSECOND;
    for (int i = 0; i <= LSCHED_MAX_WORKERS; i++) {
        const struct tally *tally = ledger->tallies[i];
        if (tally) tally_merge(sum, tally, origin);
    }
}

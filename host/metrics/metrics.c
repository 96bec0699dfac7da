#include "host/metrics/metrics.h"

#include "host/base/excerpt.h"
#include "host/metrics/queue_list.h"

#include <inttypes.h>
#include <locale.h>
#include <stdlib.h>

static void put_family(FILE *out, const char *name, const char *type, const char *help) {
    fprintf(out, "# HELP sched_%s %s\n# TYPE sched_%s %s\n", name, help, name, type);
}

static void put_number(FILE *out, const char *name, const char *type, const char *help,
                       uint64_t value) {
    put_family(out, name, type, help);
    fprintf(out, "sched_%s %" PRIu64 "\n", name, value);
}

/* `value` is an excerpt. */
static void put_label(FILE *out, const char *label, const char *value) {
    fprintf(out, "%s=\"", label);
    for (; *value; value++) {
        if (*value == '\\' || *value == '"' || *value == '\n') putc('\\', out);
        putc(*value == '\n' ? 'n' : *value, out);
    }
    putc('"', out);
}

static void put_histogram(FILE *out, const char *name, const char *help,
                          const struct histogram *histogram) {
    put_family(out, name, "histogram", help);
    uint64_t count = 0;
    for (int i = 0; i < COUNTERS_BUCKETS; i++) {
        fprintf(out, "sched_%s_bucket{le=\"", name);
        if (COUNTERS_BOUNDS[i] == LSCHED_NEVER)
            fputs("+Inf", out);
        else
            fprintf(out, "%g", nanos_to_seconds(COUNTERS_BOUNDS[i]));
        fprintf(out, "\"} %" PRIu64 "\n", count += histogram->buckets[i]);
    }
    fprintf(out, "sched_%s_sum %.9f\n", name, histogram->sum / LSCHED_SECOND);
    fprintf(out, "sched_%s_count %" PRIu64 "\n", name, count);
}

/* Until a run ends, an alert on staleness must count from something that is not 1970. */
static lsched_nanos last_success(const struct name_counters *now, const struct metric_name *name) {
    if (!now->runs && !name->runs) return name->declared;
    return now->succeeded ? now->succeeded : name->succeeded;
}

static void put_names(FILE *out, const struct metric_names *listed,
                      const struct counters *counters) {
    static const struct {
        const char *name, *type, *help;
    } FAMILIES[] = {
        {"task_runs_total", "counter", "Runs of the repeating tasks with this name."},
        {"task_failures_total", "counter", "Failed runs of the repeating tasks with this name."},
        {"task_missed_total", "counter", "Runs that the tasks with this name dropped or folded."},
        {"task_last_success_timestamp_seconds", "gauge",
         "When a repeating task with this name last succeeded, or 0. Until a run ends, when it was "
         "declared."},
    };
    unsigned count = listed->count;
    const struct metric_name *names = listed->list;
    for (size_t family = 0; count && family < sizeof FAMILIES / sizeof *FAMILIES; family++) {
        put_family(out, FAMILIES[family].name, FAMILIES[family].type, FAMILIES[family].help);
        for (unsigned i = 0; i < count; i++) {
            const struct name_counters *name = &counters->names[i];
            uint64_t values[] = {name->runs + names[i].runs, name->failures + names[i].failures,
                                 names[i].missed, last_success(name, &names[i]) / LSCHED_SECOND};
            fprintf(out, "sched_%s{", FAMILIES[family].name);
            put_label(out, "task", names[i].label);
            fprintf(out, "} %" PRIu64 "\n", values[family]);
        }
    }
}

enum queue_family { QUEUE_UP, QUEUE_JOBS, QUEUE_DUE, QUEUE_FUTURE, QUEUE_OLDEST, QUEUE_FAMILIES };

static const struct {
    const char *name, *help;
} QUEUE_METRICS[QUEUE_FAMILIES] = {
    {"queue_up", "Whether a durable queue's database can be used."},
    {"queue_jobs", "The jobs in a durable queue."},
    {"queue_due_jobs", "A handler's pending jobs whose time has come."},
    {"queue_future_jobs", "A handler's pending jobs whose time has not come."},
    {"queue_oldest_due_seconds", "How long its oldest due job has waited."},
};

/* A family's samples must be together, so each takes a pass over the queues. */
struct queue_pass {
    FILE *out;
    enum queue_family family;
    bool begun;
};

/* `label` may be NULL. */
static void put_sample(const struct queue_pass *pass, const struct queue_status *queue,
                       const char *label, const char *name, double value) {
    fprintf(pass->out, "sched_%s{", QUEUE_METRICS[pass->family].name);
    put_label(pass->out, "queue", excerpt_of_name(queue->label).text);
    if (label) {
        putc(',', pass->out);
        put_label(pass->out, label, excerpt_of_name(name).text);
    }
    fprintf(pass->out, "} %.15g\n", value);
}

static void put_queue(void *context, const struct queue_status *queue) {
    struct queue_pass *pass = context;
    const struct request *summary = queue->summary;
    if (!pass->begun)
        put_family(pass->out, QUEUE_METRICS[pass->family].name, "gauge",
                   QUEUE_METRICS[pass->family].help);
    pass->begun = true;
    if (pass->family == QUEUE_UP) {
        put_sample(pass, queue, NULL, NULL, !queue->error);
    } else if (summary && pass->family == QUEUE_JOBS) {
        put_sample(pass, queue, "state", "pending", (double)summary->counts.pending);
        put_sample(pass, queue, "state", "running", (double)summary->counts.running);
        put_sample(pass, queue, "state", "dead", (double)summary->counts.dead);
    } else if (summary) {
        for (const struct backlog *each = summary->backlogs; each; each = each->next) {
            double values[] = {[QUEUE_DUE] = (double)each->due,
                               [QUEUE_FUTURE] = (double)each->future,
                               [QUEUE_OLDEST] = (double)each->longest_wait / CIVIL_MICROS};
            if (queue_list_shows_handler(summary, each))
                put_sample(pass, queue, "handler", each->handler, values[pass->family]);
        }
    }
}

static void put_all(FILE *out, const struct script_stats *script_stats) {
    struct totals totals;
    script_stats_sum(script_stats, &totals);
    const struct counters *counters = &totals.counters;
    const struct lsched_stats *stats = &totals.stats;

    put_family(out, "build_info", "gauge", "The version, as a label.");
    fputs("sched_build_info{version=\"" LSCHED_VERSION "\"} 1\n", out);
    put_number(out, "start_time_seconds", "gauge", "When the process started.",
               (uint64_t)(script_stats->started / LSCHED_SECOND));
    put_number(out, "last_reload_successful", "gauge", "0 if the last reload failed.",
               !script_stats->reload_error);
    put_number(out, "runs_total", "counter", "Runs that have ended, failed ones included.",
               histogram_count(&counters->duration));
    put_number(out, "failures_total", "counter", "Runs that failed.", counters->failures);
    put_number(out, "interrupted_total", "counter", "Runs that were interrupted.",
               stats->interrupted);
    put_number(out, "missed_total", "counter", "Runs that were dropped, or folded into another.",
               stats->missed);
    put_number(out, "cancelled_total", "counter", "Tasks that were cancelled.", stats->cancelled);
    put_number(out, "rejected_total", "counter", "Tasks that were refused.", stats->rejected);
    put_number(out, "tasks_pending", "gauge", "Tasks waiting for their next run.", stats->pending);
    put_number(out, "runs_active", "gauge", "Runs in progress, waiting ones included.",
               stats->active);
    put_number(out, "workers_busy", "gauge", "Workers that are in a run.", stats->busy_workers);
    put_number(out, "workers_started", "gauge", "Worker threads.", (uint64_t)stats->workers);
    put_number(out, "workers_limit", "gauge", "The most worker threads there may be.",
               (uint64_t)totals.worker_limit);
    put_histogram(out, "run_lateness_seconds", "How long after its time each run started.",
                  &counters->lateness);
    put_histogram(out, "run_duration_seconds", "How long each run took, waits included.",
                  &counters->duration);
    put_names(out, &script_stats->names, counters);
    for (enum queue_family family = 0; family < QUEUE_FAMILIES; family++)
        queue_list_each(script_stats, put_queue, &(struct queue_pass){out, family, false});
}

/* The script may have chosen a locale whose decimal mark is a comma. */
void metrics_write(FILE *out, const struct script_stats *script_stats) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), before = uselocale(plain);
    put_all(out, script_stats);
    uselocale(before);
    if (plain) freelocale(plain);
}

char *metrics_text(struct script_stats *script_stats) {
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out) return NULL;
    pthread_mutex_lock(&script_stats->lock);
    metrics_write(out, script_stats);
    pthread_mutex_unlock(&script_stats->lock);
    bool whole = !ferror(out);
    if (fclose(out) == 0 && whole) return text;
    free(text);
    return NULL;
}

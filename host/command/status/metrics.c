#include "host/command/status/metrics.h"

#include "host/command/status/queue_report.h"

#include <inttypes.h>
#include <locale.h>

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

static void put_names(FILE *out, const struct counters *counters) {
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
    unsigned count;
    const struct metric_name *names = metric_names_list(&count);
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

static void put_queue_label(FILE *out, const char *family, const json_t *queue) {
    fprintf(out, "sched_%s{", family);
    put_label(out, "queue", json_string_value(json_object_get(queue, "name")));
}

static void put_backlogs(FILE *out, const json_t *queues) {
    static const struct {
        const char *name, *field, *help;
    } FAMILIES[] = {
        {"queue_due_jobs", "due", "A handler's pending jobs whose time has come."},
        {"queue_future_jobs", "future", "A handler's pending jobs whose time has not come."},
        {"queue_oldest_due_seconds", "oldest_due_for", "How long its oldest due job has waited."},
    };
    for (size_t family = 0; family < sizeof FAMILIES / sizeof *FAMILIES; family++) {
        put_family(out, FAMILIES[family].name, "gauge", FAMILIES[family].help);
        for (size_t i = 0; i < json_array_size(queues); i++) {
            const json_t *queue = json_array_get(queues, i), *handler;
            for (size_t n = 0; (handler = json_array_get(json_object_get(queue, "handlers"), n));
                 n++) {
                put_queue_label(out, FAMILIES[family].name, queue);
                putc(',', out);
                put_label(out, "handler", json_string_value(json_object_get(handler, "name")));
                fprintf(out, "} %.15g\n",
                        json_number_value(json_object_get(handler, FAMILIES[family].field)));
            }
        }
    }
}

static void put_queues(FILE *out, const json_t *queues) {
    static const char *const STATES[] = {"pending", "running", "dead"};
    if (json_array_size(queues) == 0) return;
    put_family(out, "queue_up", "gauge", "Whether a durable queue's database can be used.");
    for (size_t i = 0; i < json_array_size(queues); i++) {
        const json_t *queue = json_array_get(queues, i);
        put_queue_label(out, "queue_up", queue);
        fprintf(out, "} %d\n", json_is_null(json_object_get(queue, "error")));
    }
    put_family(out, "queue_jobs", "gauge", "The jobs in a durable queue.");
    for (size_t i = 0; i < json_array_size(queues); i++) {
        const json_t *queue = json_array_get(queues, i);
        for (size_t state = 0; state < sizeof STATES / sizeof *STATES; state++) {
            const json_t *count = json_object_get(queue, STATES[state]);
            if (json_is_null(count)) continue;
            put_queue_label(out, "queue_jobs", queue);
            fprintf(out, ",state=\"%s\"} %lld\n", STATES[state], json_integer_value(count));
        }
    }
    put_backlogs(out, queues);
}

static void put_all(FILE *out, const struct monitor *monitor) {
    struct totals totals;
    monitor_sum(&totals);
    const struct counters *counters = &totals.counters;
    const struct lsched_stats *stats = &totals.stats;

    put_family(out, "build_info", "gauge", "The version, as a label.");
    fputs("sched_build_info{version=\"" LSCHED_VERSION "\"} 1\n", out);
    put_number(out, "start_time_seconds", "gauge", "When the process started.",
               (uint64_t)(monitor->started / LSCHED_SECOND));
    put_number(out, "last_reload_successful", "gauge", "0 if the last reload failed.",
               !monitor->reload_error);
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
    put_names(out, counters);
    json_t *queues = queue_report(monitor);
    put_queues(out, queues);
    json_decref(queues);
}

/* The script may have chosen a locale whose decimal mark is a comma. */
void metrics_write(FILE *out, const struct monitor *monitor) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), before = uselocale(plain);
    put_all(out, monitor);
    uselocale(before);
    if (plain) freelocale(plain);
}

#include "host/command/status/report.h"

#include "host/base/excerpt.h"
#include "host/command/status/earlier_runs.h"
#include "host/command/status/process_stats.h"
#include "host/command/status/queue_report.h"
#include "host/command/status/recent_failures.h"
#include "host/job/task_info.h"
#include "host/json/convert.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static json_t *excerpt(const char *bytes, size_t length) {
    return convert_excerpt(bytes, length, EXCERPT_NAME);
}

static json_t *seconds(lsched_nanos nanos) {
    return nanos == LSCHED_NEVER ? json_null() : json_real(nanos_to_seconds(nanos));
}

static json_t *describe_error(const char *message, lsched_nanos time) {
    return message ? json_pack("{ss so}", "message", message, "time", seconds(time)) : json_null();
}

/* ---- A task ---- */

static json_t *describe_schedule(const struct task_info *task) {
    const char *expression = task->calendar ? task->calendar->expression : NULL;
    const char *zone = task_info_zone(task);
    return json_pack("{ss so* so* so*}", "kind", task->kind, "period",
                     task->period ? seconds(task->period) : NULL, "expression",
                     expression ? excerpt(expression, strlen(expression)) : NULL, "tz",
                     zone ? excerpt(zone, strlen(zone)) : NULL);
}

static const char *state_of_task(const struct task_status *task) {
    if (task->began != NOT_RUNNING)
        return task->view.state == TASK_SUSPENDED ? "waiting" : "running";
    return task->view.paused ? "paused" : "pending";
}

static lsched_nanos next_start(const struct task_view *seen, const struct task_info *task) {
    if (seen->state == TASK_WAITING) return seen->due;
    return task->has_due && !seen->paused ? task->due : LSCHED_NEVER;
}

static json_t *describe_runs(const struct past_runs *past) {
    json_t *runs = json_array();
    for (const struct past_run *run = past->runs; run < past->runs + past->run_count; run++)
        convert_append(&runs, json_pack("{sI sf sb}", "time",
                                        (json_int_t)(run->started / CIVIL_MICROS), "seconds",
                                        (double)run->duration / CIVIL_MICROS, "ok", !run->failed));
    return runs;
}

static json_t *describe_task(const struct task_ref *entry, const struct task_status *task) {
    const struct job *job = task->job;
    struct task_info about = task_info_of(task->job);
    char id[TASK_LIST_ID_SIZE];
    task_list_format_id(entry, id);
    char key[HISTORY_NAME_SIZE];
    history_encode_name(about.name, about.name_length, key);

    lsched_nanos now = lsched_now(job->scheduler->pool), due = next_start(&task->view, &about);
    double origin = nanos_to_seconds(nanos_read(CLOCK_REALTIME) - now);
    bool running = task->began != NOT_RUNNING;
    const struct state *state = running ? job->running_in : NULL;
    struct past_runs past = run_stats_recall(entry->run_stats, entry->id);
    earlier_runs_recall(job, &past);

    // clang-format off
    json_t *description = json_pack(
        "{ss so ss so ss so ss sb sb sb so so so so sI sI sI si so so}",
        "id", id,
        "name", excerpt(about.name, about.name_length),
        "key", key,
        "schedule", describe_schedule(&about),
        "placement", about.placement,
        "reason", about.reason[0] ? excerpt(about.reason, strlen(about.reason)) : json_null(),
        "state", state_of_task(task),
        "paused", task->view.paused,
        "cancelled", job->outcome == OUTCOME_CANCELLED,
        "failing", task->failing,
        "running_for", running ? seconds(now - task->began) : json_null(),
        "worker", state && state->vm.place != LSCHED_HOME ? json_integer(state->vm.place) : json_null(),
        "next", due == LSCHED_NEVER ? json_null() : json_real(origin + nanos_to_seconds(due)),
        "next_in", due == LSCHED_NEVER ? json_null() : seconds(due - now),
        "runs", (json_int_t)about.runs,
        "failures", (json_int_t)about.failures,
        "missed", (json_int_t)about.missed,
        "attempt", (int)about.attempt,
        "last_error", describe_error(past.error, past.failed_at),
        "recent", describe_runs(&past));
    // clang-format on
    free(past.error);
    return description;
}

json_t *report_tasks(const struct task_ref *entries, size_t count) {
    json_t *tasks = json_array();
    for (size_t i = 0; tasks && i < count; i++) {
        struct task_status task = task_list_look_up(&entries[i]);
        if (!task.job) continue;
        convert_append(&tasks, describe_task(&entries[i], &task));
        shareable_release(&task.job->base);
    }
    return tasks;
}

/* ---- The host ---- */

static json_t *describe_workers(const struct totals *totals, const struct task_list *list) {
    return json_pack("{si si sI so}", "limit", totals->worker_limit, "started",
                     totals->stats.workers, "busy", (json_int_t)totals->stats.busy_workers, "runs",
                     report_tasks(list->on_thread.first, list->on_thread.count));
}

static json_t *describe_lateness(const struct totals *totals) {
    json_t *buckets = json_array();
    for (int i = 0; i < COUNTERS_BUCKETS; i++)
        convert_append(&buckets, json_pack("{so sI}", "up_to", seconds(COUNTERS_BOUNDS[i]), "runs",
                                           (json_int_t)totals->counters.lateness.buckets[i]));
    const struct lsched_stats *stats = &totals->stats;
    return json_pack("{so so so so}", "p50", seconds(stats->late_p50), "p99",
                     seconds(stats->late_p99), "max", seconds(stats->late_max), "buckets", buckets);
}

static json_t *describe_counts(const struct totals *totals, const struct task_list *list) {
    // clang-format off
    return json_pack("{sI sI sI sI sI sI sI}",
        "tasks", (json_int_t)list->tasks,
        "running", (json_int_t)list->counts[IS_RUNNING],
        "failing", (json_int_t)list->counts[IS_FAILING],
        "paused", (json_int_t)list->counts[IS_PAUSED],
        "overdue", (json_int_t)list->counts[IS_OVERDUE],
        "runs", (json_int_t)histogram_count(&totals->counters.duration),
        "failures", (json_int_t)totals->counters.failures);
    // clang-format on
}

json_t *report_host(const struct script_stats *script_stats, const struct task_list *list,
                    const struct search *search) {
    struct totals totals;
    script_stats_sum(script_stats, &totals);
    // clang-format off
    return json_pack("{ss si so ss? ss so so so so so so so so}",
        "version", LSCHED_VERSION,
        "pid", (int)getpid(),
        "script", excerpt(process_script, strlen(process_script)),
        "url", process_url,
        "state", script_stats_state(script_stats),
        "reload_error", describe_error(script_stats->reload_error, script_stats->reloaded),
        "started", seconds(script_stats->started),
        "time", seconds(nanos_read(CLOCK_REALTIME)),
        "counts", describe_counts(&totals, list),
        "workers", describe_workers(&totals, list),
        "lateness", describe_lateness(&totals),
        "failures", recent_failures_report(search),
        "queues", queue_report(script_stats));
    // clang-format on
}

static json_t *describe_status(const struct script_stats *script_stats,
                               const struct task_query *query, const struct task_list *list) {
    json_t *status = report_host(script_stats, list, query->search);
    json_t *page = json_pack("{sI sI sI so}", "offset", (json_int_t)query->offset, "limit",
                             (json_int_t)query->limit, "total", (json_int_t)list->matches, "tasks",
                             report_tasks(list->page, list->count));
    if (json_object_update_new(status, page) == 0) return status;
    json_decref(status);
    return NULL;
}

json_t *report_status(const struct script_stats *script_stats, size_t offset, size_t limit,
                      const char *search) {
    struct search *prepared = NULL;
    if (search && *search && !(prepared = search_new(search))) return NULL;
    struct task_query query = {offset, limit, .search = prepared};
    struct task_list list;
    json_t *status = task_list_take(&list, script_stats, &query)
                         ? describe_status(script_stats, &query, &list)
                         : NULL;
    task_list_free(&list);
    free(prepared);
    return status;
}

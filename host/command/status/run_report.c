#include "host/command/status/run_report.h"

#include "host/base/excerpt.h"
#include "host/command/status/kept_runs.h"
#include "host/command/status/process_stats.h"
#include "host/command/status/state_reader.h"
#include "host/command/status/task_list.h"
#include "host/json/convert.h"

#include <stdlib.h>

enum { MAX_TASKS_OF_A_NAME = 100 };

static json_t *whole(const char *text) {
    return convert_text(text, SIZE_MAX);
}

static json_t *brief(const char *error) {
    char *excerpt = error ? excerpt_of_error(error, strlen(error)) : NULL;
    json_t *text = whole(excerpt);
    free(excerpt);
    return text;
}

/* Its id is its start in microseconds, as a string, since JSON's numbers are written rounded. */
static json_t *describe_run(const struct run_record *run, bool in_full) {
    // clang-format off
    return json_pack("{so sf so ss sI sI so so* so*}",
        "id", json_sprintf("%lld", (long long)run->started),
        "time", (double)run->started / CIVIL_MICROS,
        "seconds", run_record_has_duration(run) ? json_real((double)run->duration / CIVIL_MICROS) : json_null(),
        "outcome", HISTORY_OUTCOMES[run->outcome],
        "attempt", (json_int_t)run->attempt,
        "printed", (json_int_t)run->printed,
        "error", (in_full ? whole : brief)(run_record_error(run)),
        "traceback", in_full ? whole(run->traceback) : NULL,
        "output", in_full ? convert_excerpt(run->output, run->output_size, SIZE_MAX) : NULL);
    // clang-format on
}

/* Frees the runs. */
static json_t *describe_runs(struct run_copy *runs, const struct run_query *query,
                             const char *source) {
    json_t *list = json_array();
    int64_t left = query->limit;
    for (const struct run_copy *each = runs; each && left-- > 0; each = each->next)
        convert_append(&list, describe_run(&each->record, query->with_output));
    run_copies_free(runs);
    return json_pack("{ss so}", "source", source, "runs", list);
}

/* ---- From memory ---- */

struct collection {
    const struct run_query *query;
    struct run_copy *runs; /* the newest first */
};

static bool is_wanted(const struct run_query *query, const struct run_record *run) {
    return run->started >= query->since && (!query->before || run->started < query->before) &&
           (!query->failed || run->outcome > HISTORY_SUCCEEDED);
}

static void collect(void *context, const struct run_record *run) {
    struct collection *collection = context;
    struct run_record wanted = *run;
    if (!collection->query->with_output) wanted.output_size = 0, wanted.traceback = NULL;
    struct run_copy *copy = is_wanted(collection->query, run) ? run_record_copy(&wanted) : NULL;
    if (!copy) return;
    struct run_copy **link = &collection->runs;
    while (*link && (*link)->record.started > run->started) link = &(*link)->next;
    copy->next = *link;
    *link = copy;
}

/* A task knows only when its runs were and how long they took, and kept_runs.h has the rest. */
static void collect_plain_runs(struct collection *collection, const struct task_ref *entry) {
    struct task_status task = task_list_look_up(entry);
    if (!task.job) return;
    const struct task_stats *stats = run_stats_find(entry->run_stats, entry->id);
    if (task.began != NOT_RUNNING && stats && !counter_get(stats->printed))
        collect(collection,
                &(struct run_record){.started = run_stats_time(entry->run_stats, task.began)});
    shareable_release(&task.job->base);

    struct past_runs past = run_stats_recall(entry->run_stats, entry->id);
    free(past.error);
    for (const struct past_run *run = past.runs; run < past.runs + past.run_count; run++)
        if (!run->kept)
            collect(collection, &(struct run_record){.started = run->started,
                                                     run->duration,
                                                     .outcome = HISTORY_SUCCEEDED});
}

json_t *run_report_from_memory(const struct run_query *query) {
    struct collection collection = {query, NULL};
    struct task_query tasks = {.limit = MAX_TASKS_OF_A_NAME, .key = query->task};
    struct task_list list;
    bool listed = task_list_take(&list, process_stats_lock(), &tasks);
    for (size_t i = 0; i < list.count; i++) collect_plain_runs(&collection, &list.page[i]);
    task_list_free(&list);
    process_stats_unlock();
    kept_runs_each(query->task, collect, &collection);
    if (listed) return describe_runs(collection.runs, query, "memory");
    run_copies_free(collection.runs);
    return NULL;
}

/* ---- From the state ---- */

json_t *run_report_from_state(const struct run_query *query, lsched_nanos deadline) {
    struct state_answer answer;
    if (!state_reader_ask(query, deadline, &answer)) return json_null();
    if (answer.runs) return describe_runs(answer.runs, query, "state");
    json_t *report = run_report_from_memory(query);
    if (*answer.error) json_object_set_new(report, "problem", whole(answer.error));
    return report;
}

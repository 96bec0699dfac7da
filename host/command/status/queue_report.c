#include "host/command/status/queue_report.h"

#include "core/queue/request.h"
#include "host/api/queue/open_queues.h"
#include "host/command/status/monitor.h"
#include "host/json/convert.h"
#include "host/json/excerpt.h"

#include <stdlib.h>

enum { MAX_QUEUES = 100 };

static json_t *excerpt(const char *text) {
    return text ? convert_excerpt(text, strlen(text), EXCERPT_NAME) : json_null();
}

static double seconds(epoch_micros micros) {
    return (double)micros / CIVIL_MICROS;
}

/* A metric's labels must not repeat, and names that differ may have one excerpt. */
static void append_if_new(json_t **array, json_t *item) {
    bool is_new = true;
    for (size_t i = 0; i < json_array_size(*array); i++)
        is_new &= !json_equal(json_object_get(item, "name"),
                              json_object_get(json_array_get(*array, i), "name"));
    if (is_new)
        convert_append(array, item);
    else
        json_decref(item);
}

static json_t *describe_handlers(const struct request *summary) {
    json_t *handlers = json_array();
    for (const struct backlog *each = summary->backlogs; each; each = each->next)
        append_if_new(&handlers,
                      json_pack("{so sI sI sf}", "name", excerpt(each->handler), "due",
                                (json_int_t)each->due, "future", (json_int_t)each->future,
                                "oldest_due_for", seconds(each->longest_wait)));
    return handlers;
}

/* As a task's is described. */
static json_t *describe_schedule(const char *stored) {
    struct recurrence_text text;
    if (!recurrence_split(stored, &text)) return json_pack("{ss}", "kind", "after");
    if (strcmp(text.kind, "cron") == 0)
        return json_pack("{ss so so}", "kind", "cron", "expression", excerpt(text.rest), "tz",
                         excerpt(text.word));
    return json_pack("{so sf}", "kind", excerpt(text.kind), "period",
                     seconds(strtoll(text.word, NULL, 10)));
}

static json_t *describe_recurring(const struct request *summary) {
    json_t *jobs = json_array();
    for (const struct listed *job = summary->listed; job; job = job->next)
        convert_append(
            &jobs,
            json_pack("{so so so so}", "key", excerpt(job->key), "handler", excerpt(job->handler),
                      "schedule", describe_schedule(job->schedule), "next",
                      job->state == JOB_RUNNING ? json_null() : json_real(seconds(job->due))));
    return jobs;
}

static json_t *count_if_known(const struct queue_status *status, int64_t count) {
    return status->summary ? json_integer(count) : json_null();
}

static void add_queue(void *context, const struct queue_status *status) {
    static const struct request EMPTY;
    json_t **queues = context;
    const struct request *summary = status->summary ? status->summary : &EMPTY;
    if (json_array_size(*queues) == MAX_QUEUES) return;
    // clang-format off
    append_if_new(queues, json_pack("{so so so so so so so}",
        "name", excerpt(status->label),
        "pending", count_if_known(status, summary->counts.pending),
        "running", count_if_known(status, summary->counts.running),
        "dead", count_if_known(status, summary->counts.dead),
        "handlers", describe_handlers(summary),
        "recurring", describe_recurring(summary),
        "error", excerpt(status->error)));
    // clang-format on
}

/* NULL while no script is current. */
static struct host *current_host(const struct monitor *monitor) {
    for (const struct run_stats *each = monitor->run_stats; each; each = each->next)
        if (each->is_default && run_stats_reload_state(each) == RELOAD_STATE_CURRENT)
            return each->scheduler->host;
    return NULL;
}

json_t *queue_report(const struct monitor *monitor) {
    json_t *queues = json_array();
    struct host *host = current_host(monitor);
    if (host) open_queues_each(host, add_queue, &queues);
    return queues;
}

json_t *queue_report_trigger(const struct monitor *monitor, const char *name) {
    char error[DB_TEXT_SIZE];
    struct host *host = current_host(monitor);
    int64_t jobs = host ? open_queues_trigger(host, name, error, sizeof error) : 0;
    return jobs < 0 ? json_pack("{so}", "error", excerpt(error))
                    : json_pack("{sI}", "stored", (json_int_t)jobs);
}

#include "host/command/status/queue_report.h"

#include "host/base/excerpt.h"
#include "host/json/convert.h"
#include "host/metrics/queue_list.h"

#include <stdlib.h>

static json_t *excerpt(const char *text) {
    return convert_text(text, EXCERPT_NAME);
}

static double seconds(epoch_micros micros) {
    return (double)micros / CIVIL_MICROS;
}

static json_t *describe_handlers(const struct request *summary) {
    json_t *handlers = json_array();
    for (const struct backlog *each = summary->backlogs; each; each = each->next)
        if (queue_list_shows_handler(summary, each))
            convert_append(&handlers,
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
    // clang-format off
    convert_append(queues, json_pack("{so so so so so so so}",
        "name", excerpt(status->label),
        "pending", count_if_known(status, summary->counts.pending),
        "running", count_if_known(status, summary->counts.running),
        "dead", count_if_known(status, summary->counts.dead),
        "handlers", describe_handlers(summary),
        "recurring", describe_recurring(summary),
        "error", excerpt(status->error)));
    // clang-format on
}

json_t *queue_report(const struct script_stats *script_stats) {
    json_t *queues = json_array();
    queue_list_each(script_stats, add_queue, &queues);
    return queues;
}

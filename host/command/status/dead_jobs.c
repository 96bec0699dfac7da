#include "host/command/status/dead_jobs.h"

#include "core/base/nanos.h"
#include "core/queue/request.h"
#include "host/api/queue/open_queues.h"
#include "host/base/excerpt.h"
#include "host/command/status/process_stats.h"
#include "host/json/convert.h"

#include <stdlib.h>

#define ANSWER_LIFE (10 * LSCHED_SECOND)

/* Viewers who ask the same share a request, so that none pile up before a stuck database. */
static struct question {
    struct question *next;
    struct request *request;
    lsched_nanos asked_at;
    char label[DB_TEXT_SIZE];
} * questions;

struct wanted {
    const char *name;
    char label[DB_TEXT_SIZE]; /* empty if no queue has that name */
    json_t *where;
};

static json_t *describe_jobs(const struct request *request) {
    json_t *jobs = json_array();
    for (const struct listed *job = request->listed; job; job = job->next)
        // clang-format off
        convert_append(&jobs, json_pack("{so so so sI so so so}",
            "id", json_sprintf("%lld", (long long)job->id),
            "handler", convert_text(job->handler, SIZE_MAX),
            "key", convert_text(job->key, SIZE_MAX),
            "attempts", (json_int_t)job->attempts,
            "ended", job->ended == CIVIL_NEVER ? json_null() : json_real((double)job->ended / CIVIL_MICROS),
            "data", convert_text(job->data, EXCERPT_ERROR),
            "error", convert_text(job->error, SIZE_MAX)));
    // clang-format on
    return jobs;
}

static void find_queue(void *context, const struct queue_status *queue) {
    struct wanted *wanted = context;
    char *name = excerpt_new(queue->label, strlen(queue->label), EXCERPT_NAME);
    if (name && !*wanted->label && strcmp(name, wanted->name) == 0) {
        snprintf(wanted->label, sizeof wanted->label, "%s", queue->label);
        wanted->where = convert_text(queue->where, SIZE_MAX);
    }
    free(name);
}

static void forget(struct question **link) {
    struct question *question = *link;
    *link = question->next;
    request_release(question->request);
    free(question);
}

/* The link to that question, or the one at the end. Drops answers that nobody came for. */
static struct question **find_question(const char *label, size_t limit) {
    struct question **link = &questions;
    while (*link) {
        if ((*link)->request->done && nanos_now() > (*link)->asked_at + ANSWER_LIFE)
            forget(link);
        else if (strcmp((*link)->label, label) != 0 || (*link)->request->limit != (int64_t)limit)
            link = &(*link)->next;
        else
            break;
    }
    return link;
}

/* NULL if out of memory, or if the queue has just closed. */
static struct question *ask(struct host *host, const char *label, size_t limit) {
    struct question *question = calloc(1, sizeof *question);
    struct request *request = question ? request_new(REQUEST_LIST) : NULL;
    if (request) request->limit = (int64_t)limit;
    if (request && request_add(request, (struct write){.state = JOB_DEAD}) &&
        open_queues_submit(host, label, request)) {
        *question = (struct question){.request = request, .asked_at = nanos_now()};
        snprintf(question->label, sizeof question->label, "%s", label);
        return question;
    }
    request_release(request);
    free(question);
    return NULL;
}

json_t *dead_jobs_report(const char *name, size_t limit, lsched_nanos deadline) {
    struct wanted wanted = {.name = name};
    struct host *host = script_stats_current_host(process_stats_lock());
    if (host) open_queues_each(host, find_queue, &wanted);
    struct question **link = find_question(wanted.label, limit);
    bool asks = !*link && *wanted.label;
    if (asks) *link = ask(host, wanted.label, limit);
    process_stats_unlock();
    if (!*link)
        return json_pack("{s[] so? ss}", "jobs", "where", wanted.where, "problem",
                         asks ? "it could not be asked" : "this host does not have it open");

    struct request *request = (*link)->request;
    if (!request_await(request, asks ? deadline : 0)) {
        json_decref(wanted.where);
        return json_null();
    }
    json_t *report =
        json_pack("{so so so}", "jobs", describe_jobs(request), "where", wanted.where, "problem",
                  convert_text(*request->error ? request->error : NULL, SIZE_MAX));
    forget(link);
    return report;
}

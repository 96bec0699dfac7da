#include "host/command/status/page_routes.h"

#include "core/base/nanos.h"
#include "host/command/status/dead_jobs.h"
#include "host/command/status/overview.h"
#include "host/command/status/process_stats.h"
#include "host/command/status/run_report.h"

#include <stdlib.h>

/* The one thread also serves the metrics and the health check. */
#define DATABASE_WAIT (50 * LSCHED_MILLISECOND)

enum { MAX_IDS = 100000, MAX_ROWS = 1001 }; /* one more than is shown tells that there are more */

static enum http_status send_if_read(struct exchange *exchange, json_t *report) {
    return json_is_null(report)
               ? exchange_say(exchange, ACCEPTED, "the database has not answered yet")
               : exchange_send(exchange, report);
}

enum http_status page_routes_overview(struct exchange *exchange) {
    static const char *const ORDERS[] = {"state", "name",     "next", "duration",
                                         "runs",  "failures", NULL};
    static const char *const STATES[] = {"running", "failing", "paused", "overdue", NULL};
    struct task_query query = {.key = exchange_text(exchange, "key"),
                               .reverse = exchange_text(exchange, "reverse") != NULL};
    int order = BY_NAME, state = CONDITIONS;
    if (!exchange_count(exchange, "limit", MAX_IDS, &query.limit) ||
        !exchange_choice(exchange, "sort", ORDERS, &order) ||
        !exchange_choice(exchange, "state", STATES, &state))
        return BAD_REQUEST;
    query.order = (enum task_order)order;
    query.conditions = state == CONDITIONS ? 0 : 1U << state;

    const char *text = exchange_text(exchange, "search");
    struct search *search = text ? search_new(text) : NULL;
    if (text && !search) return exchange_send(exchange, NULL);
    query.search = search;
    json_t *overview = overview_report(process_stats_lock(), &query);
    process_stats_unlock();
    free(search);
    return exchange_send(exchange, overview);
}

enum http_status page_routes_tasks(struct exchange *exchange) {
    const char *ids = exchange_text(exchange, "ids");
    json_t *tasks = overview_tasks(process_stats_lock(), ids ? ids : "");
    process_stats_unlock();
    return exchange_send(exchange, tasks);
}

enum http_status page_routes_runs(struct exchange *exchange) {
    size_t limit = 1, id = 0;
    const char *key = exchange_text(exchange, "key");
    if (!key || strlen(key) >= HISTORY_NAME_SIZE)
        return exchange_say(exchange, BAD_REQUEST, "key must be that of a task");
    if (!exchange_count(exchange, "limit", MAX_ROWS, &limit) ||
        !exchange_count(exchange, "id", SIZE_MAX / 4, &id))
        return BAD_REQUEST;
    struct run_query query = {key,
                              (epoch_micros)id,
                              .failed = exchange_text(exchange, "failed") != NULL,
                              .with_output = id != 0,
                              .has_host = true,
                              .limit = (int64_t)limit,
                              .before = id ? (epoch_micros)id + 1 : 0};
    return send_if_read(exchange, process_state && !exchange_text(exchange, "memory")
                                      ? run_report_from_state(&query, nanos_now() + DATABASE_WAIT)
                                      : run_report_from_memory(&query));
}

enum http_status page_routes_dead_jobs(struct exchange *exchange) {
    size_t limit = 1;
    const char *queue = exchange_text(exchange, "queue");
    if (!queue) return exchange_say(exchange, BAD_REQUEST, "queue must be the name of one");
    if (!exchange_count(exchange, "limit", MAX_ROWS, &limit)) return BAD_REQUEST;
    return send_if_read(exchange, dead_jobs_report(queue, limit, nanos_now() + DATABASE_WAIT));
}

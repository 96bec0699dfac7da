#include "host/command/status/routes.h"

#include "host/command/status/listen_address.h"
#include "host/command/status/page_files.h"
#include "host/command/status/page_routes.h"
#include "host/command/status/process_stats.h"
#include "host/command/status/report.h"
#include "host/metrics/metrics.h"

#include <stdlib.h>
#include <string.h>

/* The page may use only this server's files, and its scripts can make no markup from text. */
static const char POLICY[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

static enum http_status serve_tasks(struct exchange *exchange) {
    size_t offset = 0, limit = TASK_LIST_PAGE;
    if (!exchange_count(exchange, "offset", INT32_MAX, &offset) ||
        !exchange_count(exchange, "limit", TASK_LIST_MAX_PAGE, &limit))
        return BAD_REQUEST;
    json_t *status =
        report_status(process_stats_lock(), offset, limit, exchange_text(exchange, "search"));
    process_stats_unlock();
    return exchange_send(exchange, status);
}

static enum http_status serve_metrics(struct exchange *exchange) {
    exchange->type = METRICS_TYPE;
    metrics_write(exchange->body, process_stats_lock());
    process_stats_unlock();
    return OK;
}

static enum http_status serve_health(struct exchange *exchange) {
    const char *state = script_stats_state(process_stats_lock());
    process_stats_unlock();
    return strcmp(state, "running") == 0 ? exchange_say(exchange, OK, "ok")
                                         : exchange_say(exchange, UNAVAILABLE, state);
}

static enum http_status serve_file(struct exchange *exchange) {
    struct page_file file = page_files_find(exchange->request->path);
    if (!file.text)
        return exchange_say(exchange, NOT_FOUND,
                            "not found; there are /, /tasks, /metrics and /healthz");
    exchange->type = file.type;
    fputs(file.text, exchange->body);
    return OK;
}

static enum http_status route(struct exchange *exchange, const struct listen_address *address) {
    static const struct {
        const char *path;
        enum http_status (*serve)(struct exchange *exchange);
    } ROUTES[] = {
        {"/tasks", serve_tasks},
        {"/metrics", serve_metrics},
        {"/healthz", serve_health},
        {"/api/overview", page_routes_overview},
        {"/api/tasks", page_routes_tasks},
        {"/api/runs", page_routes_runs},
        {"/api/dead", page_routes_dead_jobs},
    };
    const struct http_request *request = exchange->request;
    if (!listen_address_accepts_host(address, request->host))
        return exchange_say(exchange, FORBIDDEN, "this server answers only to the name localhost");
    if (strcmp(request->method, "GET") != 0 && strcmp(request->method, "HEAD") != 0)
        return exchange_say(exchange, METHOD_NOT_ALLOWED, "this server is read-only");
    for (size_t i = 0; i < sizeof ROUTES / sizeof *ROUTES; i++)
        if (strcmp(request->path, ROUTES[i].path) == 0) return ROUTES[i].serve(exchange);
    return serve_file(exchange);
}

void routes_answer(void *address, const struct http_request *request,
                   struct http_response *response) {
    char *body = NULL;
    size_t length = 0;
    struct exchange exchange = {request, open_memstream(&body, &length),
                                "text/plain; charset=utf-8"};
    if (!exchange.body) return;
    enum http_status status = route(&exchange, address);
    bool whole = !ferror(exchange.body);
    if (fclose(exchange.body) != 0 || !whole) {
        free(body);
        return;
    }
    *response = (struct http_response){.status = status,
                                       .headers = {{"Content-Type", exchange.type},
                                                   {"Content-Security-Policy", POLICY},
                                                   {"X-Content-Type-Options", "nosniff"},
                                                   {"Cache-Control", "no-store"},
                                                   {"Allow", "GET, HEAD"}},
                                       .body = body,
                                       .length = length};
}

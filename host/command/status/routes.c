#include "host/command/status/routes.h"

#include "host/command/status/listen_address.h"
#include "host/command/status/process_monitor.h"
#include "host/command/status/report.h"
#include "host/metrics/metrics.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum http_status {
    OK = 200,
    BAD_REQUEST = 400,
    FORBIDDEN = 403,
    NOT_FOUND = 404,
    METHOD_NOT_ALLOWED = 405,
    UNAVAILABLE = 503,
};

#define STRICT_POLICY                                                                              \
    "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

static const unsigned char MARKUP[] = {
#include "host/command/status/page/page.html.inc"
    0};
static const unsigned char STYLE[] = {
#include "host/command/status/page/page.css.inc"
    0};
static const unsigned char SCRIPT[] = {
#include "host/command/status/page/page.js.inc"
    0};

static char policy[256]; /* of the response in hand, which outlasts routes_answer */

struct exchange {
    const struct monitor *monitor;
    const struct http_request *request;
    FILE *body;
    const char *type;
};

static enum http_status say(const struct exchange *exchange, enum http_status status,
                            const char *message) {
    fprintf(exchange->body, "%s\n", message);
    return status;
}

/* A new nonce each time lets the browser run this script and style, and no other. */
static enum http_status serve_page(struct exchange *exchange) {
    uint64_t random[2];
    if (getentropy(random, sizeof random) != 0) return say(exchange, UNAVAILABLE, "no entropy");
    char nonce[2 * sizeof random + 1];
    snprintf(nonce, sizeof nonce, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    snprintf(policy, sizeof policy,
             STRICT_POLICY "; script-src 'nonce-%s'; style-src 'nonce-%s'; connect-src 'self'; "
                           "img-src data:",
             nonce, nonce);
    exchange->type = "text/html; charset=utf-8";
    fprintf(exchange->body,
            "<!doctype html>\n<html lang=\"en\">\n<style nonce=\"%s\">\n%s</style>\n%s"
            "<script type=\"module\" nonce=\"%s\">\n%s</script>\n</html>\n",
            nonce, STYLE, MARKUP, nonce, SCRIPT);
    return OK;
}

/* Leaves `*count` alone if the argument is absent. */
static bool read_count(const struct http_request *request, const char *name, size_t most,
                       size_t *count) {
    const char *text = request->argument(request, name);
    if (!text) return true;
    *count = strtoul(text, NULL, 10);
    return *text && text[strspn(text, "0123456789")] == '\0' && *count <= most;
}

static enum http_status serve_tasks(struct exchange *exchange) {
    const struct http_request *request = exchange->request;
    size_t offset = 0, limit = TASK_LIST_PAGE;
    if (!read_count(request, "offset", INT32_MAX, &offset))
        return say(exchange, BAD_REQUEST, "offset must be a whole number from 0 to 2147483647");
    if (!read_count(request, "limit", TASK_LIST_MAX_PAGE, &limit))
        return say(exchange, BAD_REQUEST, "limit must be a whole number from 0 to 1000");
    json_t *status =
        report_status(exchange->monitor, offset, limit, request->argument(request, "search"));
    if (!status) return say(exchange, UNAVAILABLE, "not enough memory");
    exchange->type = "application/json";
    json_dumpf(status, exchange->body, JSON_COMPACT | REPORT_PRECISION);
    json_decref(status);
    return say(exchange, OK, "");
}

static enum http_status serve_metrics(struct exchange *exchange) {
    exchange->type = METRICS_TYPE;
    metrics_write(exchange->body, exchange->monitor);
    return OK;
}

static enum http_status serve_health(struct exchange *exchange) {
    const char *state = monitor_state(exchange->monitor);
    return strcmp(state, "running") == 0 ? say(exchange, OK, "ok")
                                         : say(exchange, UNAVAILABLE, state);
}

static enum http_status route(struct exchange *exchange, const struct listen_address *address) {
    static const struct {
        const char *path;
        enum http_status (*serve)(struct exchange *exchange);
    } ROUTES[] = {{"/", serve_page},
                  {"/tasks", serve_tasks},
                  {"/metrics", serve_metrics},
                  {"/healthz", serve_health}};
    const struct http_request *request = exchange->request;
    if (!listen_address_accepts_host(address, request->host))
        return say(exchange, FORBIDDEN, "this server answers only to the name localhost");
    if (strcmp(request->method, "GET") != 0 && strcmp(request->method, "HEAD") != 0)
        return say(exchange, METHOD_NOT_ALLOWED, "this server is read-only");
    for (size_t i = 0; i < sizeof ROUTES / sizeof *ROUTES; i++) {
        if (strcmp(request->path, ROUTES[i].path) != 0) continue;
        exchange->monitor = process_monitor_lock();
        enum http_status status = ROUTES[i].serve(exchange);
        process_monitor_unlock();
        return status;
    }
    return say(exchange, NOT_FOUND, "not found; there are /, /tasks, /metrics and /healthz");
}

void routes_answer(void *address, const struct http_request *request,
                   struct http_response *response) {
    char *body = NULL;
    size_t length = 0;
    struct exchange exchange = {NULL, request, open_memstream(&body, &length),
                                "text/plain; charset=utf-8"};
    if (!exchange.body) return;
    strcpy(policy, STRICT_POLICY);
    enum http_status status = route(&exchange, address);
    bool whole = !ferror(exchange.body);
    if (fclose(exchange.body) != 0 || !whole) {
        free(body);
        return;
    }
    *response = (struct http_response){.status = status,
                                       .headers = {{"Content-Type", exchange.type},
                                                   {"Content-Security-Policy", policy},
                                                   {"X-Content-Type-Options", "nosniff"},
                                                   {"Cache-Control", "no-store"},
                                                   {"Allow", "GET, HEAD"}},
                                       .body = body,
                                       .length = length};
}

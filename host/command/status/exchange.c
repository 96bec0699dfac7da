#include "host/command/status/exchange.h"

#include "host/command/status/report.h"

#include <stdlib.h>
#include <string.h>

const char *exchange_text(const struct exchange *exchange, const char *name) {
    const char *text = exchange->request->argument(exchange->request, name);
    return text && *text ? text : NULL;
}

bool exchange_count(struct exchange *exchange, const char *name, size_t most, size_t *count) {
    const char *text = exchange->request->argument(exchange->request, name);
    if (!text) return true;
    *count = strtoul(text, NULL, 10);
    if (*text && text[strspn(text, "0123456789")] == '\0' && *count <= most) return true;
    fprintf(exchange->body, "%s must be a whole number from 0 to %zu\n", name, most);
    return false;
}

bool exchange_choice(struct exchange *exchange, const char *name, const char *const *words,
                     int *choice) {
    const char *text = exchange_text(exchange, name);
    if (!text) return true;
    for (*choice = 0; words[*choice]; ++*choice)
        if (strcmp(text, words[*choice]) == 0) return true;
    fprintf(exchange->body, "%s must be one of:", name);
    while (*words) fprintf(exchange->body, " %s", *words++);
    putc('\n', exchange->body);
    return false;
}

enum http_status exchange_say(struct exchange *exchange, enum http_status status,
                              const char *message) {
    fprintf(exchange->body, "%s\n", message);
    return status;
}

enum http_status exchange_send(struct exchange *exchange, json_t *value) {
    if (!value) return exchange_say(exchange, UNAVAILABLE, "not enough memory");
    exchange->type = "application/json";
    json_dumpf(value, exchange->body, JSON_COMPACT | REPORT_PRECISION);
    json_decref(value);
    return exchange_say(exchange, OK, "");
}

/* One HTTP request, and the answer that is being written to it. */
#ifndef HOST_STATUS_EXCHANGE_H
#define HOST_STATUS_EXCHANGE_H

#include "host/command/status/http/module.h"

#include <jansson.h>
#include <stdbool.h>

enum http_status {
    OK = 200,
    ACCEPTED = 202,
    BAD_REQUEST = 400,
    FORBIDDEN = 403,
    NOT_FOUND = 404,
    METHOD_NOT_ALLOWED = 405,
    UNAVAILABLE = 503,
};

struct exchange {
    const struct http_request *request;
    FILE *body;
    const char *type;
};

/* NULL if the argument is absent or empty. */
const char *exchange_text(const struct exchange *exchange, const char *name);

/* Reads a whole number up to `most`, if the argument is there. If it is wrong, writes why and
 * returns false. */
bool exchange_count(struct exchange *exchange, const char *name, size_t most, size_t *count);

/* Finds the argument, if it is there, among `words`, which end in NULL. If it is none of them,
 * writes why and returns false. */
bool exchange_choice(struct exchange *exchange, const char *name, const char *const *words,
                     int *choice);

/* Answers with one line of text, and returns `status`. */
enum http_status exchange_say(struct exchange *exchange, enum http_status status,
                              const char *message);

/* Answers with the value, and takes it. NULL stands for a lack of memory. */
enum http_status exchange_send(struct exchange *exchange, json_t *value);

#endif

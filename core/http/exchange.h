/* A transfer's request and answer, and the rules for redirects. Each URL that it asks for is one
 * step. It knows nothing of sockets or threads, and belongs to one thread at a time.
 *
 * We follow redirects ourselves. libcurl would pass a header such as X-Api-Key on to another host,
 * and each step must wait for a descriptor like any other request. */
#ifndef CORE_HTTP_EXCHANGE_H
#define CORE_HTTP_EXCHANGE_H

#include "core/http/module.h"
#include "core/http/url.h"

struct exchange {
    /* The request, as redirects have left it. */
    struct url url;
    char *method; /* NULL for GET */
    struct curl_slist *headers;
    struct http_bytes body;
    bool has_body;
    char *ca_file;
    bool keeps_ca_file;
    size_t max_body;
    long redirects, max_redirects;

    /* The present step. */
    CURL *easy;
    bool sent;        /* it has reached a connection */
    bool has_headers; /* of the final answer, whole */
    size_t header_bytes;
    char detail[CURL_ERROR_SIZE]; /* libcurl's message */

    struct http_result result;
    char error[CURL_ERROR_SIZE];
};

/* Sets up a zeroed exchange, which must be cleared even after a failure. False if out of memory, or
 * if the URL is bad; `bad_url` then says why. */
bool exchange_init(struct exchange *exchange, const struct http_request *request,
                   const char **bad_url);

void exchange_clear(struct exchange *exchange);

/* Sets up a fresh handle for the next step. False if out of memory. */
bool exchange_begin(struct exchange *exchange, CURL *easy);

/* After each step, while it still has the handle. True if there is a redirect to follow, for which
 * it is now set up. Otherwise the result is complete. */
bool exchange_conclude(struct exchange *exchange, CURLcode code);

/* Completes the result with no answer. Only the first reason counts. */
__attribute__((format(printf, 2, 3))) void exchange_fail(struct exchange *exchange,
                                                         const char *format, ...);

/* As exchange_fail, for want of memory or descriptors. `error` is the errno. */
void exchange_fail_for_lack(struct exchange *exchange, int error);

/* Whether the request is safe to send: it has not been sent yet, or its method may be repeated. */
bool exchange_may_send(const struct exchange *exchange);

#endif

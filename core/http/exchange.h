/* What a transfer says and hears: its easy handle, the answer, and the rules for redirects. It
 * knows nothing of sockets or threads, and belongs to one thread at a time.
 *
 * We follow redirects ourselves. libcurl would pass a header such as X-Api-Key on to another host,
 * and each step must wait for a descriptor like any other request. */
#ifndef CORE_HTTP_EXCHANGE_H
#define CORE_HTTP_EXCHANGE_H

#include "core/http/module.h"
#include "core/http/url.h"

struct exchange {
    CURL *easy;
    struct url url;
    struct http_result result;

    struct curl_slist *headers;
    bool is_post, is_head, is_idempotent;
    bool sent;        /* the present step has reached a connection */
    bool has_headers; /* of the final answer, whole */
    size_t header_bytes, max_body;
    long redirects, max_redirects;
    char detail[CURL_ERROR_SIZE]; /* libcurl's message */
    char error[CURL_ERROR_SIZE];  /* ours, which goes before it */
};

/* Of a zeroed exchange, which must be cleared even after a failure. See `transfer_new`. */
bool exchange_init(struct exchange *exchange, const struct http_request *request,
                   const char **bad_url);

void exchange_clear(struct exchange *exchange);

/* Before each step. */
void exchange_rewind(struct exchange *exchange);

/* After each step. True if there is a redirect to follow, for which it is now set up. Otherwise
 * the result is complete. */
bool exchange_conclude(struct exchange *exchange, CURLcode code);

/* Completes the result with no answer. Only the first reason counts. */
__attribute__((format(printf, 2, 3))) void exchange_fail(struct exchange *exchange,
                                                         const char *format, ...);

void exchange_fail_for_lack(struct exchange *exchange, int error);

/* Whether sending it now could not do its work a second time. */
static inline bool exchange_may_send(const struct exchange *exchange) {
    return !exchange->sent || exchange->is_idempotent;
}

#endif

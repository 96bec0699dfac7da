#include "core/http/exchange.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_HEADER_BYTES = 100 * 1024, LARGE_CA_FILE = 16 * 1024, CA_FILE_KEPT_SECONDS = 10 };

/* Any other header may be a credential. */
static const char FOR_ANY_ORIGIN[] =
    "Accept Accept-Encoding Accept-Language Cache-Control Content-Encoding Content-Language "
    "Content-Type Expect If-Modified-Since If-None-Match If-Range Range User-Agent";
static const char FOR_THE_BODY[] =
    "Content-Encoding Content-Language Content-Location Content-Type Transfer-Encoding";

static bool is_among(const char *words, const char *word, size_t length) {
    for (size_t each; *words; words += each + (words[each] == ' ')) {
        each = strcspn(words, " ");
        if (each == length && strncasecmp(words, word, length) == 0) return true;
    }
    return false;
}

static bool method_is_among(const struct exchange *exchange, const char *methods) {
    const char *method = exchange->method ? exchange->method : "GET";
    return is_among(methods, method, strlen(method));
}

/* ---- Failing ---- */

void exchange_fail(struct exchange *exchange, const char *format, ...) {
    struct http_result *result = &exchange->result;
    if (result->error) return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(exchange->error, sizeof exchange->error, format, arguments);
    va_end(arguments);
    result->error = exchange->error;
    result->status = 0;
    result->headers.size = result->body.size = 0;
}

void exchange_fail_for_lack(struct exchange *exchange, int error) {
    exchange->result.shortage = error;
    exchange_fail(exchange, "%s", strerror(error));
}

/* ---- Receiving. A callback ends the step by taking no bytes. ---- */

static size_t append(struct exchange *exchange, struct http_bytes *to, const char *bytes,
                     size_t size) {
    if (size > to->capacity - to->size) {
        size_t capacity = 2 * to->capacity + size;
        char *larger = realloc(to->bytes, capacity);
        if (!larger) {
            exchange_fail_for_lack(exchange, ENOMEM);
            return 0;
        }
        *to = (struct http_bytes){larger, to->size, capacity};
    }
    if (size) memcpy(to->bytes + to->size, bytes, size);
    to->size += size;
    return size;
}

static size_t on_header(char *line, size_t one, size_t size, void *context) {
    (void)one;
    struct exchange *exchange = context;
    struct http_result *result = &exchange->result;
    if ((exchange->header_bytes += size) > MAX_HEADER_BYTES) {
        exchange_fail(exchange, "the headers are longer than %d bytes", MAX_HEADER_BYTES);
        return 0;
    }
    if (exchange->has_headers) return size; /* a trailer */
    if (!result->status) {
        long status = 0;
        curl_easy_getinfo(exchange->easy, CURLINFO_RESPONSE_CODE, &status);
        result->status = (int)status;
        result->headers.size = 0;
        return size;
    }
    if (*line != '\r' && *line != '\n') return append(exchange, &result->headers, line, size);
    exchange->has_headers = result->status >= 200 || result->status == 101;
    if (!exchange->has_headers) result->status = 0; /* the real answer follows */
    return size;
}

/* NULL unless the answer is a redirect that we are to follow. */
static const char *location(const struct exchange *exchange) {
    int status = exchange->result.status;
    bool redirects = (status >= 301 && status <= 303) || status == 307 || status == 308;
    struct curl_header *header;
    if (!redirects || !exchange->max_redirects || !exchange->has_headers ||
        curl_easy_header(exchange->easy, "Location", 0, CURLH_HEADER, -1, &header))
        return NULL;
    return header->value;
}

/* The bytes have been decompressed, a piece at a time. */
static size_t on_body(char *bytes, size_t one, size_t size, void *context) {
    (void)one;
    struct exchange *exchange = context;
    struct http_bytes *body = &exchange->result.body;
    if (size <= exchange->max_body - body->size) return append(exchange, body, bytes, size);
    if (!location(exchange))
        exchange_fail(exchange, "the body is longer than max_body (%zu bytes)", exchange->max_body);
    return 0;
}

/* ---- The request. What returns false is out of memory. ---- */

static bool add_header(struct curl_slist **headers, const char *line) {
    struct curl_slist *longer = curl_slist_append(*headers, line);
    if (!longer) return false;
    *headers = longer;
    /* To libcurl "Name:" means no such header, and "Name;" an empty one. */
    while (longer->next) longer = longer->next;
    char *colon = strchr(longer->data, ':');
    if (strcmp(colon, ": ") == 0) memcpy(colon, ";", sizeof ";");
    return true;
}

/* Drops the headers that are among `names`, or else those that are not. */
static void drop_headers(struct exchange *exchange, const char *names, bool among) {
    for (struct curl_slist **link = &exchange->headers, *each; (each = *link);) {
        if (is_among(names, each->data, strcspn(each->data, ":;")) != among) {
            link = &each->next;
            continue;
        }
        *link = each->next;
        each->next = NULL;
        curl_slist_free_all(each);
    }
}

bool exchange_init(struct exchange *exchange, const struct http_request *request,
                   const char **bad_url) {
    CURLUcode code = url_parse(&exchange->url, NULL, request->url);
    if (code && code != CURLUE_OUT_OF_MEMORY) *bad_url = url_problem(code);
    if (code) return false;
    exchange->result.url = exchange->url.text;
    exchange->max_body = request->max_body;
    exchange->max_redirects = request->redirects;
    if (!(exchange->method = strdup(request->method))) return false;
    if (request->ca_file && !(exchange->ca_file = strdup(request->ca_file))) return false;
    exchange->keeps_ca_file = request->ca_file_size > LARGE_CA_FILE;
    for (const char *const *line = request->headers; line && *line; line++)
        if (!add_header(&exchange->headers, *line)) return false;
    /* Servers want a Content-Length with these, even of 0. */
    exchange->has_body = request->body || method_is_among(exchange, "POST PUT PATCH");
    if (!request->body) return true;
    /* Before a large body libcurl would wait a second for a go-ahead that few servers give. */
    return add_header(&exchange->headers, "Expect:") &&
           append(exchange, &exchange->body, request->body, request->body_size) ==
               request->body_size;
}

void exchange_clear(struct exchange *exchange) {
    curl_slist_free_all(exchange->headers);
    url_clear(&exchange->url);
    free(exchange->method);
    free(exchange->ca_file);
    free(exchange->body.bytes);
    free(exchange->result.headers.bytes);
    free(exchange->result.body.bytes);
}

/* ---- Sending ---- */

bool exchange_may_send(const struct exchange *exchange) {
    return !exchange->sent || method_is_among(exchange, "GET HEAD PUT DELETE OPTIONS TRACE");
}

/* libcurl sends a request again if a kept connection closes with no answer. */
// NOLINTNEXTLINE(readability-non-const-parameter): the type is libcurl's
static int before_sending(void *context, char *address, char *own_address, int port, int own_port) {
    (void)address, (void)own_address, (void)port, (void)own_port;
    struct exchange *exchange = context;
    if (!exchange_may_send(exchange)) {
        exchange_fail(exchange, "the server closed the connection without an answer");
        return CURL_PREREQFUNC_ABORT;
    }
    exchange->sent = true;
    return CURL_PREREQFUNC_OK;
}

/* A bundle of certificates takes tens of milliseconds to read. libcurl keeps one file between
 * connections, unless it has a folder of certificates too. A small file must not displace it. */
static bool set_trust(const struct exchange *exchange) {
    CURL *easy = exchange->easy;
    const char *ca_file = exchange->ca_file;
    char *bundle = NULL;
    curl_easy_getinfo(easy, CURLINFO_CAINFO, &bundle);
    if (bundle || ca_file) curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    if (!ca_file) return true;
    curl_easy_setopt(easy, CURLOPT_CA_CACHE_TIMEOUT,
                     exchange->keeps_ca_file ? (long)CA_FILE_KEPT_SECONDS : 0L);
    return !curl_easy_setopt(easy, CURLOPT_CAINFO, ca_file);
}

bool exchange_begin(struct exchange *exchange, CURL *easy) {
    exchange->easy = easy;
    exchange->sent = exchange->has_headers = false;
    exchange->header_bytes = exchange->result.headers.size = exchange->result.body.size = 0;
    exchange->result.status = 0;
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, exchange->detail);
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, exchange);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, exchange);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, before_sending);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, exchange);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, exchange->headers);
    curl_easy_setopt(easy, CURLOPT_NOBODY, (long)method_is_among(exchange, "HEAD"));
    if (exchange->has_body) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)exchange->body.size);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, exchange->body.size ? exchange->body.bytes : "");
    }
    curl_easy_setopt(easy, CURLOPT_CURLU, exchange->url.parts);
    return !curl_easy_setopt(easy, CURLOPT_USERNAME, exchange->url.login.user) &&
           !curl_easy_setopt(easy, CURLOPT_PASSWORD, exchange->url.login.password) &&
           !curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, exchange->method) &&
           !curl_easy_setopt(easy, CURLOPT_USERAGENT, "sched/" LSCHED_VERSION) &&
           !curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "") && set_trust(exchange);
}

/* ---- Redirects ---- */

static void turn_into_get(struct exchange *exchange) {
    free(exchange->method);
    exchange->method = NULL;
    exchange->has_body = false;
    drop_headers(exchange, FOR_THE_BODY, true);
}

static void follow(struct exchange *exchange, const char *target) {
    struct url next;
    CURLUcode code = url_parse(&next, &exchange->url, target);
    if (code == CURLUE_OUT_OF_MEMORY) exchange_fail_for_lack(exchange, ENOMEM);
    if (code) {
        exchange_fail(exchange, "a redirect leads to a bad URL: %s", url_problem(code));
        return;
    }
    int status = exchange->result.status;
    if (status == 303 ? !method_is_among(exchange, "HEAD")
                      : status < 303 && method_is_among(exchange, "POST"))
        turn_into_get(exchange);
    if (strcasecmp(next.origin, exchange->url.origin) != 0) {
        drop_headers(exchange, FOR_ANY_ORIGIN, false);
    } else if (!next.login.user && !next.login.password) {
        next.login = exchange->url.login;
        exchange->url.login = (struct login){0};
    }
    url_clear(&exchange->url);
    exchange->url = next;
    exchange->result.url = next.text;
}

bool exchange_conclude(struct exchange *exchange, CURLcode code) {
    const char *target = location(exchange), *detail = exchange->detail;
    /* libcurl quotes a bad proxy setting whole, with its password. */
    if (!*detail || strchr(detail, '@')) detail = curl_easy_strerror(code);
    if (code == CURLE_OUT_OF_MEMORY && !exchange->sent)
        exchange_fail_for_lack(exchange, ENOMEM);
    else if (target && exchange->redirects++ == exchange->max_redirects)
        exchange_fail(exchange, "more than %ld redirects", exchange->max_redirects);
    else if (target)
        follow(exchange, target); /* even if its body failed, since nobody wants that */
    else if (code)
        exchange_fail(exchange, "%s", detail);
    else if (!exchange->has_headers)
        exchange_fail(exchange, "the server closed the connection amid the headers");
    return target && !exchange->result.error;
}

/* HTTP requests, made by libcurl on the I/O thread. This folder is an optional module, and this is
 * all that the rest of sched sees of it. Any thread but the I/O thread may call its functions. */
#ifndef CORE_HTTP_MODULE_H
#define CORE_HTTP_MODULE_H

#include "core/lsched.h"

#define HTTP_MODULE_NAME "sched_curl"
#define HTTP_MODULE_SYMBOL "sched_curl_module"

struct io;
struct http_client;   /* the connections of one host, and the transfers that use them */
struct http_transfer; /* one request, through all its redirects */

/* All of it is copied by transfer_new. */
struct http_request {
    const char *url;
    const char *method;         /* a token in upper case */
    const char *const *headers; /* "Name: value", with no line break; ends with NULL, or is NULL */
    const char *body;           /* or NULL */
    size_t body_size, max_body;
    long redirects;
    const char *ca_file; /* NULL for the system's certificates */
    size_t ca_file_size;
};

struct http_bytes {
    char *bytes;
    size_t size, capacity;
};

struct http_result {
    int shortage;      /* an errno, if this process lacked memory or descriptors for it */
    const char *error; /* why there is no answer, or NULL. It holds no password */
    const char *url;   /* the last one asked for, with no user or password */
    lsched_nanos duration;

    /* Empty unless there is an answer. */
    int status;
    struct http_bytes headers; /* the lines after the status line, as they came */
    struct http_bytes body;
};

struct http_module {
    const char *version;

    /* `io` must have been started, and must outlast it. NULL if out of memory. */
    struct http_client *(*client_new)(struct io *io);

    /* Stops the transfers that are left, which must still be released. */
    void (*client_free)(struct http_client *client);

    /* NULL if out of memory, or if the URL is bad; `bad_url` then says why. */
    struct http_transfer *(*transfer_new)(const struct http_request *request, const char **bad_url);

    /* Once. It starts now or, if descriptors are short, in its turn, and `timeout` counts from
     * then. `on_done` is called once, on the I/O thread, unless the transfer has been released. It
     * must be brief, and must not call this module. */
    void (*start)(struct http_client *client, struct http_transfer *transfer, lsched_nanos timeout,
                  void (*on_done)(void *context), void *context);

    /* From `on_done` until `release`. */
    const struct http_result *(*result)(const struct http_transfer *transfer);

    /* Ends it with an error, unless it has ended. Does not block, and may be repeated. */
    void (*stop)(struct http_transfer *transfer);

    /* Also stops it. */
    void (*release)(struct http_transfer *transfer);
};

#endif

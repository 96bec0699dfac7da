/* A small HTTP server. libmicrohttpd brings in GnuTLS, which would slow every start of the command,
 * so this is a shared object of its own, and this table is all that it exports. */
#ifndef HOST_STATUS_HTTP_MODULE_H
#define HOST_STATUS_HTTP_MODULE_H

#include <stddef.h>

#define STATUS_MODULE_NAME "sched_status"
#define STATUS_MODULE_SYMBOL "sched_status_module"

struct http_request {
    const char *method, *path;
    const char *host; /* NULL if there is no such header */
    /* The decoded value of an argument in the query, or NULL. */
    const char *(*argument)(const struct http_request *request, const char *name);
    void *connection;
};

enum { HTTP_MAX_HEADERS = 8 };

struct http_response {
    unsigned status;
    struct {
        const char *name, *value; /* the strings must outlast the call that sets them */
    } headers[HTTP_MAX_HEADERS];
    char *body; /* the server frees it; NULL closes the connection */
    size_t length;
};

/* Called on the server's one thread. */
typedef void http_answer_fn(void *context, const struct http_request *request,
                            struct http_response *response);

struct status_module {
    const char *version; /* must be the LSCHED_VERSION of whoever loads it */
    /* Once. Takes over `listener`. NULL if the server cannot start. */
    void *(*start)(int listener, http_answer_fn *answer, void *context);
    void (*stop)(void *server);
};

#endif

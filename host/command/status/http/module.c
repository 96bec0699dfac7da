#include "host/command/status/http/module.h"

#include "core/lsched.h"

#include <errno.h>
#include <microhttpd.h>
#include <poll.h>
#include <stdlib.h>

/* More clients than this wait in the kernel's backlog. */
enum { MAX_CONNECTIONS = 128, IDLE_SECONDS = 10, BACKOFF_MILLISECONDS = 50 };

static http_answer_fn *answer_request;

static const char *find_argument(const struct http_request *request, const char *name) {
    return MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

static enum MHD_Result send_response(struct MHD_Connection *connection,
                                     const struct http_response *answer) {
    struct MHD_Response *response =
        answer->body
            ? MHD_create_response_from_buffer_with_free_callback(answer->length, answer->body, free)
            : NULL;
    if (!response) {
        free(answer->body);
        return MHD_NO;
    }
    enum MHD_Result result = MHD_YES;
    for (int i = 0; result == MHD_YES && i < HTTP_MAX_HEADERS && answer->headers[i].name; i++)
        result =
            MHD_add_response_header(response, answer->headers[i].name, answer->headers[i].value);
    if (result == MHD_YES) result = MHD_queue_response(connection, answer->status, response);
    MHD_destroy_response(response);
    return result;
}

/* Answers as soon as the headers are in, so no body is read and the connection is then closed. An
 * idle scraper or browser therefore holds none of the few that there are. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_size, void **state) {
    (void)version, (void)upload, (void)upload_size, (void)state;
    struct http_request request = {
        .method = method,
        .path = url,
        .host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST),
        .argument = find_argument,
        .connection = connection};
    struct http_response response = {0};
    answer_request(context, &request, &response);
    return send_response(connection, &response);
}

/* With no descriptor for a first client, the library tries again at once, for as long as that
 * lasts. Its error log is the only place to slow it down. */
static void on_error(void *context, const char *format, va_list arguments) {
    (void)context, (void)format, (void)arguments;
    if (errno == EMFILE || errno == ENFILE) poll(NULL, 0, BACKOFF_MILLISECONDS);
    errno = 0;
}

static void *start(int listener, http_answer_fn *answer, void *context) {
    answer_request = answer;
    return MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC | MHD_USE_ERROR_LOG, 0, NULL,
                            NULL, on_request, context, MHD_OPTION_EXTERNAL_LOGGER, on_error, NULL,
                            MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT,
                            (unsigned)MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT,
                            (unsigned)IDLE_SECONDS, MHD_OPTION_END);
}

static void stop(void *server) {
    MHD_stop_daemon(server);
}

__attribute__((visibility("default"))) const struct status_module sched_status_module = {
    .version = LSCHED_VERSION, .start = start, .stop = stop};

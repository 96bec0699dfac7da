/* sched.http: makes a request and waits for its answer. */
#include "host/api/api.h"

#include "core/io/io.h"
#include "host/api/http_headers.h"
#include "host/api/plugin.h"
#include "host/job/async_op.h"
#include "host/job/host.h"
#include "host/vm/interrupt.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_TIMEOUT (30 * LSCHED_SECOND)

enum { DEFAULT_MAX_BODY = 16 * 1024 * 1024, DEFAULT_REDIRECTS = 5 };
enum { REQUEST = 1 };

static const char NAME[] = "sched.http";

struct http_options {
    int url, method, headers, body, ca_file;
    lsched_nanos timeout;
    lua_Integer max_body, redirects;
    bool check;
};

#define AT(member) offsetof(struct http_options, member)
static const struct field FIELDS[] = {
    {.name = "url", .type = FIELD_STRING, .offset = AT(url)},
    {.name = "method", .type = FIELD_STRING, .offset = AT(method)},
    {.name = "headers", .type = FIELD_ANY, .offset = AT(headers)},
    {.name = "body", .type = FIELD_STRING, .offset = AT(body)},
    {.name = "timeout", .type = FIELD_DURATION, .offset = AT(timeout), .minimum = 1},
    {.name = "max_body", .type = FIELD_COUNT, .offset = AT(max_body), .maximum = LUA_MAXINTEGER},
    {.name = "redirects", .type = FIELD_COUNT, .offset = AT(redirects), .maximum = LUA_MAXINTEGER},
    {.name = "ca_file", .type = FIELD_STRING, .offset = AT(ca_file)},
    {.name = "check", .type = FIELD_BOOLEAN, .offset = AT(check)},
    {0},
};

struct host_http {
    struct extension base; /* its lock is held while the client is made */
    _Atomic(const struct http_module *) module;
    struct http_client *client;
    _Atomic pid_t made_in; /* a fork leaves the client behind, with the I/O thread */
};

struct http_call {
    struct async_op op;
    const struct http_module *module;
    struct http_transfer *transfer;
    const char *method;
    lsched_nanos timeout;
    bool check;
};

/* ---- The host's client ---- */

static void free_client(struct extension *extension) {
    struct host_http *http = (struct host_http *)extension;
    if (http->made_in == getpid()) http->module->client_free(http->client);
}

static struct host_http *host_http_of(lua_State *L) {
    static const struct extension_type TYPE = {sizeof(struct host_http), .stop = free_client};
    static const struct plugin PLUGIN = {HTTP_MODULE_NAME, HTTP_MODULE_SYMBOL, "HTTP client",
                                         "libcurl 7.87 or later", "libcurl4-openssl-dev"};
    struct host_http *http = host_extension(state_of(L)->host, &TYPE);
    if (!http) raise_no_memory(L);
    if (http->module) return http;
    const struct http_module *module = plugin_load(L, &PLUGIN);
    if (!module) call_error((struct call){L, NAME}, "%s", lua_tostring(L, -1));
    http->module = module;
    return http;
}

static _Noreturn void raise_shortage(lua_State *L, int error) {
    if (error == ENOMEM) raise_no_memory(L);
    call_error((struct call){L, NAME}, "cannot start the request: %s%s", strerror(error),
               error == EMFILE ? " (raise the limit with ulimit -n)" : "");
}

static struct http_client *client_of(lua_State *L) {
    struct host_http *http = host_http_of(L);
    pid_t process = getpid();
    if (http->made_in == process) return http->client;
    struct io *io = http->base.host->io;
    int error = io_start(io);
    if (error) raise_shortage(L, error);
    pthread_mutex_lock(&http->base.lock);
    if (http->made_in != process && (http->client = http->module->client_new(io)))
        http->made_in = process;
    pthread_mutex_unlock(&http->base.lock);
    if (http->made_in != process) raise_no_memory(L);
    return http->client;
}

/* ---- Arguments ---- */

/* Even in a bad URL, hides whatever may be a password, or a token in the query. */
static const char *push_safe_url(lua_State *L, const char *url) {
    const char *login_end = strrchr(url, '@'), *rest = login_end ? login_end : url;
    size_t scheme = strcspn(url, ":@?");
    lua_pushlstring(L, url, login_end && strncmp(url + scheme, "://", 3) == 0 ? scheme + 3 : 0);
    lua_pushstring(L, login_end ? "***" : "");
    lua_pushlstring(L, rest, memchr(url, '?', (size_t)(rest - url)) ? 0 : strcspn(rest, "?"));
    lua_concat(L, 3);
    return lua_tostring(L, -1);
}

static const char *check_text(struct call call, int index, const char *what) {
    size_t length;
    const char *text = lua_tolstring(call.L, index, &length);
    if (strlen(text) != length) call_error(call, "%s contains a NUL byte", what);
    return text;
}

/* Without the byte order mark, spaces and line ending that it may have had in a file. */
static const char *check_url(struct call call, int index) {
    if (!index) call_error(call, "the request needs a url");
    const char *url = check_text(call, index, "the URL");
    if (strncmp(url, "\xEF\xBB\xBF", 3) == 0) url += 3;
    return push_trimmed(call.L, url, url + strlen(url));
}

static const char *check_method(struct call call, const struct http_options *options) {
    if (!options->method) return options->body ? "POST" : "GET";
    size_t length;
    const char *method = lua_tolstring(call.L, options->method, &length);
    if (!http_is_token(method, length))
        call_error(call, "method must be one word, such as \"GET\" or \"POST\"");
    method = push_in_case(call.L, method, length, true);
    if (options->body && strcmp(method, "HEAD") == 0)
        call_error(call, "a HEAD request cannot have a body");
    return method;
}

/* Reading anything but a file, such as a pipe, could block the I/O thread. */
static void check_ca_file(struct call call, int index, struct http_request *request) {
    const char *path = check_text(call, index, "ca_file");
    struct stat status;
    if (access(path, R_OK) != 0 || stat(path, &status) != 0)
        call_error(call, "cannot read the ca_file \"%s\": %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode)) call_error(call, "the ca_file \"%s\" is not a file", path);
    request->ca_file = path;
    request->ca_file_size = (size_t)status.st_size;
}

static struct http_options check_options(struct call call) {
    lua_State *L = call.L;
    struct http_options options = {
        .timeout = DEFAULT_TIMEOUT, .max_body = DEFAULT_MAX_BODY, .redirects = DEFAULT_REDIRECTS};
    if (!lua_isnoneornil(L, REQUEST + 1))
        call_error(call, "it takes one argument; put the URL in the table, as in { url = ... }");
    if (lua_type(L, REQUEST) == LUA_TSTRING)
        options.url = REQUEST;
    else if (lua_istable(L, REQUEST))
        read_fields(call, REQUEST, "field", FIELDS, &options);
    else
        call_error(call, "the request must be a URL or a table, not %s", luaL_typename(L, REQUEST));
    return options;
}

/* What it points to stays on the stack. */
static struct http_request check_request(struct call call, const struct http_options *options) {
    struct http_request request = {.url = check_url(call, options->url),
                                   .method = check_method(call, options),
                                   .max_body = (size_t)options->max_body,
                                   .redirects = (long)options->redirects};
    if (options->body) request.body = lua_tolstring(call.L, options->body, &request.body_size);
    if (options->ca_file) check_ca_file(call, options->ca_file, &request);
    if (options->headers)
        request.headers = http_check_headers(call, options->headers, request.body_size);
    return request;
}

/* ---- Waiting ---- */

static void start(lua_State *L, struct async_op *op) {
    struct http_call *http = (struct http_call *)op;
    if (op->is_clean_up) http->timeout = nanos_min(http->timeout, CLEAN_UP_TIME);
    http->module->start(client_of(L), http->transfer, http->timeout, async_op_complete, op);
}

static bool cancel(struct async_op *op) {
    struct http_call *http = (struct http_call *)op;
    http->module->stop(http->transfer);
    return false;
}

static int push_result(lua_State *L, struct async_op *op) {
    const struct http_call *http = (struct http_call *)op;
    const struct http_result *result = http->module->result(http->transfer);
    if (result->shortage) raise_shortage(L, result->shortage);
    bool ok = result->status >= 200 && result->status <= 299;
    if (http->check && !ok)
        call_error((struct call){L, NAME}, "%s %s: %s", http->method,
                   lua_pushlstring(L, result->url, strcspn(result->url, "?#")),
                   result->error ? result->error
                                 : lua_pushfstring(L, "the status is %d", result->status));
    lua_createtable(L, 0, 6);
    set_boolean(L, "ok", ok);
    if (result->error)
        set_text(L, "error", result->error);
    else
        set_integer(L, "status", result->status);
    set_text(L, "url", result->url);
    set_duration(L, "seconds", result->duration);
    set_bytes(L, "body", result->body.bytes, result->body.size);
    http_push_headers(L, &result->headers);
    lua_setfield(L, -2, "headers");
    return 1;
}

static void close_call(struct async_op *op) {
    struct http_call *http = (struct http_call *)op;
    if (http->transfer) http->module->release(http->transfer);
}

int api_http(lua_State *L) {
    static const struct async_op_type HTTP_CALL = {.size = sizeof(struct http_call),
                                                   .start = start,
                                                   .cancel = cancel,
                                                   .push_results = push_result,
                                                   .close = close_call};
    struct call call = {L, NAME};
    struct scheduler *scheduler = api_scheduler(L);
    struct http_options options = check_options(call);
    struct http_request request = check_request(call, &options);
    const struct http_module *module = host_http_of(L)->module;
    struct http_call *http = async_op_new(L, &HTTP_CALL);
    http->module = module;
    http->method = request.method;
    http->timeout = options.timeout;
    http->check = options.check;
    const char *bad_url;
    http->transfer = module->transfer_new(&request, &bad_url);
    if (bad_url)
        call_error(call, "the URL \"%s\" is bad: %s", push_safe_url(L, request.url), bad_url);
    if (!http->transfer) raise_no_memory(L);
    return async_op_await(L, &http->op, scheduler);
}

/* Hands transfers to the I/O thread, and their results back. */
#include "core/http/module.h"

#include "core/http/client.h"
#include "core/io/io.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

struct http_client {
    struct client base;
    struct io *io;
    pid_t made_in;
    LIST_ENTRY(http_client) link;
};

struct http_transfer {
    struct client_transfer base; /* the I/O thread's, from `start` until it is done */
    struct http_client *client;  /* NULL until `start` */
    struct io_work add, cancel;
    _Atomic int references; /* the caller's, the client's, and that of a posted `cancel` */
    _Atomic bool needs_stopping;

    pthread_mutex_t lock; /* guards `on_done` */
    void (*on_done)(void *context);
    void *context;
};

/* ---- Clients ---- */

static pthread_mutex_t clients_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, http_client) clients;
static bool has_libcurl;

static void close_client(void *client) {
    client_close(client);
}

/* At exit the TLS library frees its tables, which would crash an I/O thread that is using them. */
static void close_clients(void) {
    pthread_mutex_lock(&clients_lock);
    for (struct http_client *each = LIST_FIRST(&clients); each; each = LIST_NEXT(each, link))
        if (each->made_in == getpid()) io_call(each->io, close_client, &each->base);
    pthread_mutex_unlock(&clients_lock);
}

/* Exit handlers run last first, so ours runs before the one that this adds for TLS. */
static void start_libcurl(void) {
    has_libcurl = curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK && atexit(close_clients) == 0;
}

static struct http_client *client_new(struct io *io) {
    struct http_client *client = malloc(sizeof *client);
    if (!client) return NULL;
    *client = (struct http_client){.io = io, .made_in = getpid()};
    client_init(&client->base, io_loop(io));
    pthread_mutex_lock(&clients_lock);
    LIST_INSERT_HEAD(&clients, client, link);
    pthread_mutex_unlock(&clients_lock);
    return client;
}

static void cancel_all(void *context) {
    struct client *client = context;
    while (!LIST_EMPTY(&client->transfers)) client_cancel(LIST_FIRST(&client->transfers));
    client_close(client);
}

static void client_free(struct http_client *client) {
    pthread_mutex_lock(&clients_lock);
    io_call(client->io, cancel_all, &client->base);
    LIST_REMOVE(client, link);
    pthread_mutex_unlock(&clients_lock);
    free(client);
}

/* ---- Transfers ---- */

static void drop_reference(struct http_transfer *transfer) {
    if (--transfer->references > 0) return;
    exchange_clear(&transfer->base.exchange);
    pthread_mutex_destroy(&transfer->lock);
    free(transfer);
}

static void add(void *context) {
    struct http_transfer *transfer = context;
    client_add(&transfer->client->base, &transfer->base);
}

static void cancel(void *transfer) {
    client_cancel(transfer);
    drop_reference(transfer);
}

static void report(struct client_transfer *base) {
    struct http_transfer *transfer = (struct http_transfer *)base;
    transfer->needs_stopping = false;
    pthread_mutex_lock(&transfer->lock);
    if (transfer->on_done) transfer->on_done(transfer->context);
    pthread_mutex_unlock(&transfer->lock);
    drop_reference(transfer);
}

static struct http_transfer *transfer_new(const struct http_request *request,
                                          const char **bad_url) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libcurl);
    *bad_url = NULL;
    struct http_transfer *transfer = has_libcurl ? malloc(sizeof *transfer) : NULL;
    if (!transfer) return NULL;
    *transfer = (struct http_transfer){.base.on_end = report,
                                       .add = {.run = add, transfer},
                                       .cancel = {.run = cancel, transfer},
                                       .references = 1,
                                       .lock = PTHREAD_MUTEX_INITIALIZER};
    if (exchange_init(&transfer->base.exchange, request, bad_url)) return transfer;
    drop_reference(transfer);
    return NULL;
}

static void start(struct http_client *client, struct http_transfer *transfer, lsched_nanos timeout,
                  void (*on_done)(void *context), void *context) {
    transfer->client = client;
    transfer->base.timeout = timeout;
    transfer->on_done = on_done;
    transfer->context = context;
    transfer->references++;
    transfer->needs_stopping = true;
    io_post(client->io, &transfer->add);
}

static const struct http_result *result(const struct http_transfer *transfer) {
    return &transfer->base.exchange.result;
}

static void stop(struct http_transfer *transfer) {
    if (!atomic_exchange(&transfer->needs_stopping, false)) return;
    transfer->references++;
    io_post(transfer->client->io, &transfer->cancel);
}

static void release(struct http_transfer *transfer) {
    pthread_mutex_lock(&transfer->lock);
    transfer->on_done = NULL;
    pthread_mutex_unlock(&transfer->lock);
    stop(transfer);
    drop_reference(transfer);
}

__attribute__((visibility("default"))) const struct http_module sched_curl_module = {
    LSCHED_VERSION, client_new, client_free, transfer_new, start, result, stop, release,
};

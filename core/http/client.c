#include "core/http/client.h"

#include "core/base/nanos.h"
#include "core/io/io.h"

#include <errno.h>
#include <limits.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    STARTS_IN_A_ROW = 32, /* before the loop's other watchers get a turn */
    MAX_KEPT = 4096,      /* libcurl looks at each kept connection once a second */
};

/* Nothing tells us when the rest of the program closes a descriptor. */
static const ev_tstamp RETRY_SECONDS = 0.05;

static void set_timer(struct ev_loop *loop, ev_timer *timer, ev_tstamp delay) {
    ev_timer_stop(loop, timer);
    ev_timer_set(timer, delay, 0);
    if (delay >= 0) ev_timer_start(loop, timer);
}

/* After the other watchers that are ready, so that a worker is woken once for many answers. */
static void dispatch_soon(struct client *client) {
    ev_feed_event(client->loop, &client->dispatch, EV_TIMER);
}

/* ---- Counting descriptors ---- */

static void set_looking_up(struct client_transfer *transfer, bool is_looking_up) {
    transfer->client->admission.lookups += is_looking_up - transfer->is_looking_up;
    transfer->is_looking_up = is_looking_up;
}

static int before_lookup(void *resolver, void *reserved, void *transfer) {
    (void)resolver, (void)reserved;
    set_looking_up(transfer, true);
    return 0;
}

static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *to) {
    (void)purpose;
    struct client_transfer *transfer = context;
    set_looking_up(transfer, false);
    int fd = socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol);
    if (fd >= 0) transfer->client->admission.sockets++;
    if (fd < 0 && (errno == EMFILE || errno == ENFILE)) transfer->socket_error = errno;
    return fd;
}

static int close_socket(void *context, curl_socket_t fd) {
    struct client *client = context;
    client->admission.sockets--;
    io_stop(client->loop, &(ev_io){.fd = fd}); /* its watcher has stopped, and may be gone */
    return close(fd);
}

/* The errno, if the step failed for want of a descriptor. */
static int shortage_of(const struct client_transfer *transfer, CURLcode code) {
    if (code == CURLE_COULDNT_CONNECT) return transfer->socket_error;
    bool needs_one = code == CURLE_COULDNT_RESOLVE_HOST || code == CURLE_COULDNT_RESOLVE_PROXY ||
                     code == CURLE_SSL_CACERT_BADFILE;
    return needs_one && descriptors_are_exhausted() ? EMFILE : 0;
}

/* ---- Easy handles, which are slow to make and free ---- */

static CURL *take_handle(struct client *client) {
    return client->spare_count ? client->spare[--client->spare_count] : curl_easy_init();
}

static void return_handle(struct client *client, CURL *easy) {
    curl_multi_remove_handle(client->multi, easy);
    if (client->spare_count == MAX_SPARE_HANDLES) {
        curl_easy_cleanup(easy);
        return;
    }
    curl_easy_reset(easy);
    client->spare[client->spare_count++] = easy;
}

/* ---- Ending ---- */

static void end_step(struct client_transfer *transfer) {
    if (transfer->exchange.easy) return_handle(transfer->client, transfer->exchange.easy);
    transfer->exchange.easy = NULL;
    set_looking_up(transfer, false);
    transfer->exchange.result.duration += nanos_now() - transfer->step_began;
}

static void end(struct client_transfer *transfer) {
    admission_leave(&transfer->client->admission, &transfer->ticket);
    dispatch_soon(transfer->client);
    LIST_REMOVE(transfer, link);
    transfer->client = NULL;
    transfer->on_end(transfer);
}

static void end_for_lack(struct client_transfer *transfer, int error) {
    exchange_fail_for_lack(&transfer->exchange, error);
    end(transfer);
}

static void enqueue(struct client_transfer *transfer) {
    struct admission *admission = &transfer->client->admission;
    admission_leave(admission, &transfer->ticket);
    if (admission_join(admission, &transfer->ticket, transfer->exchange.url.origin))
        dispatch_soon(transfer->client);
    else
        end_for_lack(transfer, ENOMEM);
}

static void conclude_step(struct client_transfer *transfer, CURLcode code) {
    struct client *client = transfer->client;
    int shortage = exchange_may_send(&transfer->exchange) ? shortage_of(transfer, code) : 0;
    bool is_redirected = !shortage && exchange_conclude(&transfer->exchange, code);
    end_step(transfer);
    if (shortage && !transfer->began_alone) {
        admission_put_back(&client->admission, &transfer->ticket);
        set_timer(client->loop, &client->dispatch, RETRY_SECONDS);
    } else if (shortage) {
        end_for_lack(transfer, shortage);
    } else if (is_redirected && transfer->exchange.result.duration < transfer->timeout) {
        enqueue(transfer);
    } else {
        if (is_redirected)
            exchange_fail(&transfer->exchange, "the request timed out at a redirect");
        end(transfer);
    }
}

void client_cancel(struct client_transfer *transfer) {
    if (!transfer->client) return;
    if (transfer->ticket.is_running) end_step(transfer);
    exchange_fail(&transfer->exchange, "the request was stopped");
    end(transfer);
}

/* ---- libcurl and the loop ---- */

static struct client_transfer *transfer_of(CURL *easy) {
    char *transfer;
    curl_easy_getinfo(easy, CURLINFO_PRIVATE, &transfer);
    return (struct client_transfer *)transfer;
}

static void act(struct client *client, curl_socket_t fd, int events) {
    int count;
    curl_multi_socket_action(client->multi, fd, events, &count);
}

static void conclude_steps(struct client *client) {
    if (!client->multi) return;
    int count;
    for (const CURLMsg *message; (message = curl_multi_info_read(client->multi, &count));)
        conclude_step(transfer_of(message->easy_handle), message->data.result);
}

static void on_ready(struct ev_loop *loop, ev_io *watcher, int events) {
    (void)loop;
    struct client *client = watcher->data;
    act(client, watcher->fd,
        (events & EV_READ ? CURL_CSELECT_IN : 0) | (events & EV_WRITE ? CURL_CSELECT_OUT : 0));
    dispatch_soon(client);
}

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events) {
    (void)loop, (void)events;
    act(timer->data, CURL_SOCKET_TIMEOUT, 0);
    dispatch_soon(timer->data);
}

static int change_timer(CURLM *multi, long milliseconds, void *context) {
    (void)multi;
    struct client *client = context;
    set_timer(client->loop, &client->timer, (ev_tstamp)milliseconds / 1e3);
    return 0;
}

/* Failing here would end every transfer, so each brings the watchers that it needs. */
static struct socket_watcher *add_watcher(struct client_transfer *transfer, curl_socket_t fd) {
    struct socket_watcher *watcher = transfer->watchers;
    while (ev_is_active(&watcher->io)) watcher++;
    watcher->io.data = transfer->client;
    watcher->is_for_lookup = transfer->is_looking_up;
    curl_multi_assign(transfer->client->multi, fd, watcher);
    transfer->client->admission.busy += !watcher->is_for_lookup;
    return watcher;
}

/* A kept connection stays in the kernel's set, which is cheaper, until close_socket. libcurl closes
 * a lookup's descriptor by itself. */
static void remove_watcher(struct client *client, struct socket_watcher *watcher) {
    (watcher->is_for_lookup ? io_stop : ev_io_stop)(client->loop, &watcher->io);
    client->admission.busy -= !watcher->is_for_lookup;
}

static int change_watcher(CURL *easy, curl_socket_t fd, int what, void *context, void *assigned) {
    struct client *client = context;
    struct socket_watcher *watcher = assigned;
    if (what == CURL_POLL_REMOVE) {
        if (watcher) remove_watcher(client, watcher);
        return 0;
    }
    if (!watcher) watcher = add_watcher(transfer_of(easy), fd);
    ev_io_stop(client->loop, &watcher->io);
    ev_io_init(&watcher->io, on_ready, fd,
               (what & CURL_POLL_IN ? EV_READ : 0) | (what & CURL_POLL_OUT ? EV_WRITE : 0));
    ev_io_start(client->loop, &watcher->io);
    return 0;
}

static bool open_multi(struct client *client) {
    CURLM *multi = client->multi = curl_multi_init();
    if (!multi) return false;
    size_t kept = descriptor_limit() / 2;
    curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long)(kept < MAX_KEPT ? kept : MAX_KEPT));
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, change_watcher);
    curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, client);
    curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, change_timer);
    curl_multi_setopt(multi, CURLMOPT_TIMERDATA, client);
    return true;
}

/* ---- Starting ---- */

/* For libcurl, 0 is no limit. */
static long milliseconds_left(const struct client_transfer *transfer) {
    lsched_nanos left = transfer->timeout - transfer->exchange.result.duration;
    lsched_nanos milliseconds = left > 0 ? (left - 1) / LSCHED_MILLISECOND + 1 : 1;
    return milliseconds > INT_MAX ? 0 : (long)milliseconds;
}

static bool add_handle(struct client_transfer *transfer, CURL *easy) {
    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, milliseconds_left(transfer));
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    /* Without this, ending a transfer amid a lookup blocks until the lookup ends. With it, the
     * lookup's thread is detached, and frees its own memory. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    /* So that a socket serves one transfer at a time. */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_RESOLVER_START_FUNCTION, before_lookup);
    curl_easy_setopt(easy, CURLOPT_RESOLVER_START_DATA, transfer);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, close_socket);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETDATA, transfer->client);
    return exchange_begin(&transfer->exchange, easy) &&
           curl_multi_add_handle(transfer->client->multi, easy) == CURLM_OK;
}

/* It goes as far as it can at once, so that the next is admitted on true counts. */
static void begin_step(struct client_transfer *transfer, bool needs_idle) {
    struct client *client = transfer->client;
    transfer->socket_error = 0;
    transfer->began_alone = client->admission.running == 1 && client->admission.sockets == 0;
    transfer->step_began = nanos_now();
    CURL *easy = client->multi || open_multi(client) ? take_handle(client) : NULL;
    if (!easy || !add_handle(transfer, easy)) {
        end_step(transfer);
        end_for_lack(transfer, ENOMEM);
        return;
    }
    /* At this limit, libcurl closes its oldest idle connection before it opens one. */
    curl_multi_setopt(client->multi, CURLMOPT_MAX_TOTAL_CONNECTIONS, (long)needs_idle);
    act(client, CURL_SOCKET_TIMEOUT, 0);
    curl_multi_setopt(client->multi, CURLMOPT_MAX_TOTAL_CONNECTIONS, 0L);
}

static void dispatch(struct ev_loop *loop, ev_timer *timer, int events) {
    (void)events;
    struct client *client = timer->data;
    if (client->is_closed) return;
    conclude_steps(client);
    int starts = 0;
    bool needs_idle;
    for (struct ticket *next;
         starts < STARTS_IN_A_ROW && (next = admission_next(&client->admission, &needs_idle));
         starts++)
        begin_step((struct client_transfer *)next, needs_idle);
    bool any_waits = !TAILQ_EMPTY(&client->admission.turns);
    set_timer(loop, timer, !any_waits ? -1 : starts == STARTS_IN_A_ROW ? 0 : RETRY_SECONDS);
    conclude_steps(client);
}

void client_add(struct client *client, struct client_transfer *transfer) {
    transfer->client = client;
    LIST_INSERT_HEAD(&client->transfers, transfer, link);
    enqueue(transfer);
}

/* ---- The client ---- */

void client_init(struct client *client, struct ev_loop *loop) {
    *client = (struct client){.loop = loop,
                              .timer = {.data = client, .cb = on_timer},
                              .dispatch = {.priority = EV_MINPRI, .data = client, .cb = dispatch},
                              .admission.turns = TAILQ_HEAD_INITIALIZER(client->admission.turns)};
}

void client_close(struct client *client) {
    struct client_transfer *each;
    LIST_FOREACH(each, &client->transfers, link) {
        if (each->ticket.is_running) end_step(each);
        admission_leave(&client->admission, &each->ticket);
    }
    while (client->spare_count) curl_easy_cleanup(take_handle(client));
    curl_multi_cleanup(client->multi);
    client->multi = NULL;
    client->is_closed = true;
    ev_timer_stop(client->loop, &client->timer);
    ev_timer_stop(client->loop, &client->dispatch);
}

/* The C side of the HTTP workloads.
 *   http_peer serve         a server on loopback: prints its port, and ends with its input
 *   http_peer requests URL  a bare libcurl multi loop on libev, which reuses its easy handles */
#include "core/base/nanos.h"

#include <curl/curl.h>
#include <ev.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { JOBS = 100, REQUESTS = 50000 }; /* as in http.lua */

/* ---- The server. It answers /slow after a second, and /hang never. ---- */

struct connection {
    ev_io input;
    ev_timer delay;
};

static void answer(struct ev_loop *loop, ev_timer *delay, int events) {
    (void)loop, (void)events;
    static const char ANSWER[] = "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\n"
                                 "Cache-Control: no-store\r\nContent-Length: 2\r\n\r\nok";
    send(((struct connection *)delay->data)->input.fd, ANSWER, sizeof ANSWER - 1, MSG_NOSIGNAL);
}

/* On loopback a small request comes whole. */
static void on_request(struct ev_loop *loop, ev_io *input, int events) {
    struct connection *connection = (struct connection *)input;
    char request[1024] = "";
    if (read(input->fd, request, sizeof request - 1) <= 0) {
        ev_io_stop(loop, input);
        ev_timer_stop(loop, &connection->delay);
        close(input->fd);
        free(connection);
    } else if (strstr(request, "/slow")) {
        ev_timer_set(&connection->delay, 1, 0);
        ev_timer_start(loop, &connection->delay);
    } else if (!strstr(request, "/hang")) {
        answer(loop, &connection->delay, events);
    }
}

static void on_connection(struct ev_loop *loop, ev_io *listener, int events) {
    (void)events;
    for (int fd; (fd = accept(listener->fd, NULL, NULL)) >= 0;) {
        struct connection *connection = malloc(sizeof *connection);
        if (!connection) abort();
        connection->delay = (ev_timer){.data = connection, .cb = answer};
        ev_io_init(&connection->input, on_request, fd, EV_READ);
        ev_io_start(loop, &connection->input);
    }
}

static void on_end_of_input(struct ev_loop *loop, ev_io *input, int events) {
    (void)input, (void)events;
    ev_break(loop, EVBREAK_ALL);
}

static int serve(void) {
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (bind(fd, (struct sockaddr *)&address, size) || listen(fd, SOMAXCONN) ||
        getsockname(fd, (struct sockaddr *)&address, &size))
        return EXIT_FAILURE;
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);
    ev_io listener, input;
    ev_io_init(&listener, on_connection, fd, EV_READ);
    ev_io_init(&input, on_end_of_input, STDIN_FILENO, EV_READ);
    ev_io_start(EV_DEFAULT, &listener);
    ev_io_start(EV_DEFAULT, &input);
    ev_run(EV_DEFAULT, 0);
    return EXIT_SUCCESS;
}

/* ---- The client ---- */

static CURLM *multi;
static ev_timer timer;
static ev_io watchers[4 * JOBS];
static long started, answered;

static void act(curl_socket_t fd, int events) {
    int count;
    curl_multi_socket_action(multi, fd, events, &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(multi, &count));) {
        CURL *easy = message->easy_handle;
        answered += message->data.result == CURLE_OK;
        curl_multi_remove_handle(multi, easy);
        if (started++ < REQUESTS) curl_multi_add_handle(multi, easy);
    }
}

static void on_ready(struct ev_loop *loop, ev_io *watcher, int events) {
    (void)loop;
    act(watcher->fd, events); /* libev and libcurl both have 1 for reading and 2 for writing */
}

static void on_timer(struct ev_loop *loop, ev_timer *watcher, int events) {
    (void)loop, (void)watcher, (void)events;
    act(CURL_SOCKET_TIMEOUT, 0);
}

static int watch(CURL *easy, curl_socket_t fd, int what, void *context, void *assigned) {
    (void)easy, (void)context, (void)assigned;
    ev_io_stop(EV_DEFAULT, &watchers[fd]);
    ev_io_init(&watchers[fd], on_ready, fd, what & CURL_POLL_INOUT);
    if (what != CURL_POLL_REMOVE) ev_io_start(EV_DEFAULT, &watchers[fd]);
    return 0;
}

static int set_timer(CURLM *unused, long milliseconds, void *context) {
    (void)unused, (void)context;
    ev_timer_stop(EV_DEFAULT, &timer);
    ev_timer_init(&timer, on_timer, (double)milliseconds / 1e3, 0);
    if (milliseconds >= 0) ev_timer_start(EV_DEFAULT, &timer);
    return 0;
}

static size_t discard(const char *bytes, size_t one, size_t size, void *context) {
    (void)bytes, (void)one, (void)context;
    return size;
}

static int request(const char *url) {
    multi = curl_multi_init();
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, watch);
    curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, set_timer);
    lsched_nanos start = nanos_now();
    for (; started < JOBS; started++) {
        CURL *easy = curl_easy_init();
        curl_easy_setopt(easy, CURLOPT_URL, url);
        curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
        curl_easy_setopt(easy, CURLOPT_FAILONERROR, 1L);
        curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, discard);
        curl_multi_add_handle(multi, easy);
    }
    ev_run(EV_DEFAULT, 0);
    printf("requests_per_s=%.0f\n", REQUESTS / nanos_to_seconds(nanos_now() - start));
    return answered == REQUESTS ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int count, char **arguments) {
    return count > 2 ? request(arguments[2]) : serve();
}

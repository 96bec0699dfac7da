#include "host/command/status/control_socket.h"

#include "core/base/platform.h"
#include "core/base/thread.h"
#include "core/base/wakeup_fd.h"
#include "host/command/status/control_commands.h"
#include "host/command/status/control_waits.h"

#include <errno.h>
#include <ev.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* One client more than this drops the one that has been there longest. */
enum { MAX_CLIENTS = 32, MAX_REQUEST = 8192 };

/* In seconds: how long a client may stay, and the pause when there is no descriptor for it. */
#define TIMEOUT 10.0
#define BACKOFF 0.1

#define SWEEP_INTERVAL 0.01

struct client {
    ev_io io; /* active while there is a client here */
    ev_timer timeout;
    uint64_t arrival;
    char request[MAX_REQUEST];
    char *reply;
    size_t received, sent, length;
};

static struct {
    struct wakeup_fd stop;
    ev_io listening, stopping;
    ev_timer backoff, sweep;
    pthread_t thread;
    bool started;
    uint64_t arrivals;
    struct client clients[MAX_CLIENTS];
} control;

static void close_client(struct ev_loop *loop, struct client *client) {
    if (!ev_is_active(&client->io)) return;
    ev_io_stop(loop, &client->io);
    ev_timer_stop(loop, &client->timeout);
    close(client->io.fd);
    free(client->reply);
    client->reply = NULL;
    client->arrival = client->received = client->sent = 0;
}

/* False once there is no more to do for the client. */
static bool receive(struct ev_loop *loop, struct client *client) {
    char *end = client->request + client->received;
    ssize_t count = read(client->io.fd, end, MAX_REQUEST - client->received);
    if (count < 0) return errno == EAGAIN;
    client->received += (size_t)count;
    bool more = count > 0 && client->received < MAX_REQUEST;
    if (more && !memchr(end, '\n', (size_t)count)) return true;
    if (client->received == 0) return false;

    client->reply = control_commands_run(client->request, client->received, client->io.fd);
    if (!client->reply) {
        ev_timer_start(loop, &control.sweep);
        return false;
    }
    client->length = strlen(client->reply);
    client->reply[client->length++] = '\n';
    ev_io_stop(loop, &client->io);
    ev_io_set(&client->io, client->io.fd, EV_WRITE);
    ev_io_start(loop, &client->io);
    return true;
}

/* False once the reply has gone, or cannot go. */
static bool transmit(struct client *client) {
    ssize_t count = send(client->io.fd, client->reply + client->sent, client->length - client->sent,
                         MSG_NOSIGNAL);
    if (count < 0) return errno == EAGAIN;
    return (client->sent += (size_t)count) < client->length;
}

static void on_ready(struct ev_loop *loop, ev_io *io, int events) {
    (void)events;
    struct client *client = io->data;
    if (!(client->reply ? transmit(client) : receive(loop, client))) close_client(loop, client);
}

static void on_timeout(struct ev_loop *loop, ev_timer *timer, int events) {
    (void)events;
    close_client(loop, timer->data);
}

static void add_client(struct ev_loop *loop, int connection) {
    struct client *client = control.clients;
    for (int i = 1; i < MAX_CLIENTS; i++)
        if (control.clients[i].arrival < client->arrival) client = &control.clients[i];
    close_client(loop, client);
    client->arrival = ++control.arrivals;
    ev_io_init(&client->io, on_ready, connection, EV_READ);
    ev_timer_init(&client->timeout, on_timeout, TIMEOUT, 0);
    client->io.data = client->timeout.data = client;
    ev_io_start(loop, &client->io);
    ev_timer_start(loop, &client->timeout);
}

static void on_connection(struct ev_loop *loop, ev_io *io, int events) {
    (void)events;
    int connection = accept4(io->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (connection >= 0) {
        add_client(loop, connection);
    } else if (errno != EAGAIN) {
        ev_io_stop(loop, io);
        ev_timer_set(&control.backoff, BACKOFF, 0);
        ev_timer_start(loop, &control.backoff);
    }
}

static void on_backoff_over(struct ev_loop *loop, ev_timer *timer, int events) {
    (void)timer, (void)events;
    ev_io_start(loop, &control.listening);
}

static void on_sweep(struct ev_loop *loop, ev_timer *timer, int events) {
    (void)events;
    if (!control_waits_sweep()) ev_timer_stop(loop, timer);
}

static void on_stop(struct ev_loop *loop, ev_io *io, int events) {
    (void)io, (void)events;
    ev_break(loop, EVBREAK_ALL);
}

static void *serve(void *loop) {
    platform_name_thread("sched-control");
    ev_io_init(&control.stopping, on_stop, control.stop.read_end, EV_READ);
    ev_init(&control.backoff, on_backoff_over);
    ev_timer_init(&control.sweep, on_sweep, SWEEP_INTERVAL, SWEEP_INTERVAL);
    ev_io_start(loop, &control.listening);
    ev_io_start(loop, &control.stopping);
    ev_run(loop, 0);
    control_waits_close();
    ev_loop_destroy(loop);
    return NULL;
}

bool control_socket_start(int listener) {
    ev_io_init(&control.listening, on_connection, listener, EV_READ);
    struct ev_loop *loop = ev_loop_new(EVBACKEND_POLL | EVFLAG_NOENV | EVFLAG_NOSIGMASK);
    control.started =
        loop && wakeup_fd_open(&control.stop) && thread_start(&control.thread, serve, loop) == 0;
    if (loop && !control.started) ev_loop_destroy(loop);
    return control.started;
}

void control_socket_stop(void) {
    if (!control.started) return;
    wakeup_fd_signal(&control.stop);
    pthread_join(control.thread, NULL);
}

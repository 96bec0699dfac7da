#include "host/command/status/control_socket.h"

#include "host/command/status/control_commands.h"

#include <errno.h>
#include <ev.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* One client more than this drops the one that has been there longest. */
enum { MOST_CLIENTS = 32, LONGEST_REQUEST = 8192 };

/* In seconds: how long a client may stay, and the pause when there is no descriptor for it. */
#define PATIENCE 10.0
#define RESPITE 0.1

struct client {
    ev_io io; /* active while there is a client here */
    ev_timer patience;
    uint64_t arrival;
    char request[LONGEST_REQUEST];
    char *reply;
    size_t received, sent, length;
};

struct control {
    struct monitor *monitor;
    struct wakeup_fd stop; /* unlike an ev_async, it cannot abort for want of a descriptor */
    struct ev_loop *loop;
    ev_io listening, stopping;
    ev_timer respite;
    pthread_t thread;
    uint64_t arrivals;
    struct client clients[MOST_CLIENTS];
};

static void dismiss(struct ev_loop *loop, struct client *client) {
    if (!ev_is_active(&client->io)) return;
    ev_io_stop(loop, &client->io);
    ev_timer_stop(loop, &client->patience);
    close(client->io.fd);
    free(client->reply);
    client->reply = NULL;
    client->arrival = client->received = client->sent = 0;
}

/* These two are false once there is no more to do for the client. */

static bool receive(struct ev_loop *loop, struct client *client) {
    const struct control *control = ev_userdata(loop);
    char *end = client->request + client->received;
    ssize_t count = read(client->io.fd, end, LONGEST_REQUEST - client->received);
    if (count < 0) return errno == EAGAIN;
    client->received += (size_t)count;
    bool more = count > 0 && client->received < LONGEST_REQUEST;
    if (more && !memchr(end, '\n', (size_t)count)) return true;
    if (client->received == 0) return false;

    client->reply = control_commands_run(control->monitor, client->request, client->received);
    if (!client->reply) return false;
    client->length = strlen(client->reply);
    client->reply[client->length++] = '\n';
    ev_io_stop(loop, &client->io);
    ev_io_set(&client->io, client->io.fd, EV_WRITE);
    ev_io_start(loop, &client->io);
    return true;
}

static bool transmit(struct client *client) {
    ssize_t count = send(client->io.fd, client->reply + client->sent, client->length - client->sent,
                         MSG_NOSIGNAL);
    if (count < 0) return errno == EAGAIN;
    return (client->sent += (size_t)count) < client->length;
}

static void on_ready(struct ev_loop *loop, ev_io *io, int events) {
    (void)events;
    struct client *client = io->data;
    if (!(client->reply ? transmit(client) : receive(loop, client))) dismiss(loop, client);
}

static void on_patience_lost(struct ev_loop *loop, ev_timer *timer, int events) {
    (void)events;
    dismiss(loop, timer->data);
}

static void welcome(struct control *control, int connection) {
    struct client *client = control->clients;
    for (int i = 1; i < MOST_CLIENTS; i++)
        if (control->clients[i].arrival < client->arrival) client = &control->clients[i];
    dismiss(control->loop, client);
    client->arrival = ++control->arrivals;
    ev_io_init(&client->io, on_ready, connection, EV_READ);
    ev_timer_init(&client->patience, on_patience_lost, PATIENCE, 0);
    client->io.data = client->patience.data = client;
    ev_io_start(control->loop, &client->io);
    ev_timer_start(control->loop, &client->patience);
}

static void on_connection(struct ev_loop *loop, ev_io *io, int events) {
    (void)events;
    struct control *control = ev_userdata(loop);
    int connection = accept4(io->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (connection >= 0) {
        welcome(control, connection);
    } else if (errno != EAGAIN) {
        ev_io_stop(loop, io);
        ev_timer_set(&control->respite, RESPITE, 0);
        ev_timer_start(loop, &control->respite);
    }
}

static void on_respite_over(struct ev_loop *loop, ev_timer *timer, int events) {
    (void)timer, (void)events;
    ev_io_start(loop, &((struct control *)ev_userdata(loop))->listening);
}

static void on_stop(struct ev_loop *loop, ev_io *io, int events) {
    (void)io, (void)events;
    ev_break(loop, EVBREAK_ALL);
}

static void *serve(void *data) {
    struct control *control = data;
    platform_name_thread("sched-control");
    ev_set_userdata(control->loop, control);
    ev_io_init(&control->stopping, on_stop, control->stop.read_end, EV_READ);
    ev_init(&control->respite, on_respite_over);
    ev_io_start(control->loop, &control->listening);
    ev_io_start(control->loop, &control->stopping);
    ev_run(control->loop, 0);
    for (int i = 0; i < MOST_CLIENTS; i++) dismiss(control->loop, &control->clients[i]);
    return NULL;
}

static void free_control(struct control *control) {
    if (control->loop) ev_loop_destroy(control->loop);
    wakeup_fd_close(&control->stop);
    free(control);
}

struct control *control_socket_start(int listener, struct monitor *monitor) {
    struct control *control = calloc(1, sizeof *control);
    if (!control || !wakeup_fd_open(&control->stop)) {
        free(control);
        return NULL;
    }
    control->monitor = monitor;
    ev_io_init(&control->listening, on_connection, listener, EV_READ);
    control->loop = ev_loop_new(EVBACKEND_POLL | EVFLAG_NOENV | EVFLAG_NOSIGMASK);
    if (control->loop && pthread_create(&control->thread, NULL, serve, control) == 0)
        return control;
    free_control(control);
    return NULL;
}

void control_socket_stop(struct control *control) {
    wakeup_fd_signal(&control->stop);
    pthread_join(control->thread, NULL);
    free_control(control);
}

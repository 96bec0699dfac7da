/* Runs transfers: libcurl's multi interface on the I/O thread's loop. All of this is for that
 * thread; module.c brings work to it from the others. */
#ifndef CORE_HTTP_CLIENT_H
#define CORE_HTTP_CLIENT_H

#include "core/http/admission.h"
#include "core/http/exchange.h"

#include <ev.h>

/* libcurl watches at most five descriptors for a transfer, and adds new ones before it removes the
 * old. */
enum { MAX_WATCHERS = 2 * 5 };

enum { MAX_SPARE_HANDLES = 128 };

struct socket_watcher {
    ev_io io;
    bool is_for_lookup;
};

/* A transfer, as the client sees it. */
struct client_transfer {
    struct ticket ticket; /* first, so that a ticket leads to its transfer */
    struct exchange exchange;
    lsched_nanos timeout;
    void (*on_end)(struct client_transfer *transfer); /* may free it */

    struct client *client; /* while it is waiting or running */
    LIST_ENTRY(client_transfer) link;
    lsched_nanos step_began;
    struct socket_watcher watchers[MAX_WATCHERS];
    bool is_looking_up;
    bool began_alone; /* so no descriptor of ours is worth waiting for */
    int socket_error; /* of the last socket that could not be opened in this step */
};

struct client {
    struct ev_loop *loop;
    CURLM *multi;      /* made for the first transfer */
    ev_timer timer;    /* libcurl's */
    ev_timer dispatch; /* starts what waits */
    struct admission admission;
    LIST_HEAD(, client_transfer) transfers;
    CURL *spare[MAX_SPARE_HANDLES];
    size_t spare_count;
    bool is_closed;
};

/* Any thread. */
void client_init(struct client *client, struct ev_loop *loop);

/* Its exchange, `timeout` and `on_end` must be set, and the rest zeroed. */
void client_add(struct client *client, struct client_transfer *transfer);

/* Ends it with an error, unless it has ended. */
void client_cancel(struct client_transfer *transfer);

/* Closes every connection, for good. Transfers then wait until they are cancelled. */
void client_close(struct client *client);

#endif

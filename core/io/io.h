/* The I/O thread and its libev loop, which watch descriptors and children for a whole host. Only
 * that thread touches the loop; other threads post work to it. Nothing that runs there may block.
 * It sleeps for as long as no watcher has an event. */
#ifndef CORE_IO_IO_H
#define CORE_IO_IO_H

#include "core/base/service_thread.h"

#include <ev.h>

struct io;

struct io_work {
    struct message message;
    void (*run)(void *context); /* may free the work */
    void *context;
    _Atomic bool posted;
};

/* Starts no thread and opens no descriptor. NULL if out of memory. */
struct io *io_new(void);

/* Once its users have stopped their watchers. Accepts NULL. */
void io_free(struct io *io);

/* Any thread. Starts the thread unless this process has it: a fork leaves it behind, with all its
 * watchers. Returns 0 or an errno. The functions below need it to have succeeded. */
int io_start(struct io *io);

/* Any thread. Work runs in the order of posting; posting what still waits to run does nothing. */
void io_post(struct io *io, struct io_work *work);

/* Any other thread. Posts the call, and waits until it has been made. */
void io_call(struct io *io, void (*run)(void *context), void *context);

/* The rest is for the I/O thread. */
struct ev_loop *io_loop(const struct io *io);

/* Stops the watcher, before its descriptor's owner closes that. */
void io_stop(struct ev_loop *loop, ev_io *watcher);

/* Stops the watcher and closes its descriptor, if it is active. Close one in no other way. */
void io_close(struct ev_loop *loop, ev_io *watcher);

#endif

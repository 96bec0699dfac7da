/* Notices when the wall clock may have been set, or the machine has woken. Linux says when;
 * elsewhere that is once a second. */
#ifndef CORE_IO_CLOCK_CHANGE_H
#define CORE_IO_CLOCK_CHANGE_H

#include "core/io/io.h"

#include <sys/types.h>

/* Zeroed, it is not started. */
struct clock_watch {
    void (*on_change)(void *context);
    void *context;
    struct io *io;
    pid_t started_in;
    struct io_work start;
    union ev_any_watcher watcher;
};

/* Has `on_change` called on the I/O thread, unless the watch is started already. One thread at a
 * time. Returns 0 or an errno. */
int clock_watch_start(struct clock_watch *watch, struct io *io, void (*on_change)(void *context),
                      void *context);

/* Waits for a call that is in progress. */
void clock_watch_stop(struct clock_watch *watch);

#endif

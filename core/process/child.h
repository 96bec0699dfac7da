/* One launched program, watched in the I/O thread's loop until it and, if it was stopped, its group
 * are gone. Only that thread may call these. */
#ifndef CORE_PROCESS_CHILD_H
#define CORE_PROCESS_CHILD_H

#include "core/io/io.h"
#include "core/process/launch.h"
#include "core/process/stream.h"

enum child_phase { CHILD_RUNNING, CHILD_TERMINATED, CHILD_KILLED };

struct child {
    /* The owner sets these, and frees `lines` and the bytes in `input` and `result`. */
    struct input input;
    struct lines *lines; /* or NULL */
    size_t max_output;
    lsched_nanos deadline, kill_after;
    void (*on_lines)(struct child *child); /* more have been added */
    void (*on_exit)(struct child *child);  /* `result` is complete, and is not touched again */
    void (*on_gone)(struct child *child);  /* later; nothing is left open, and it may be freed */

    struct process_result result;
    struct ev_loop *loop;
    pid_t pid;
    enum child_phase phase; /* by the last signal sent */
    bool reaped;
    ev_io pipes[STREAM_COUNT], pidfd; /* each is open exactly while it is active */
    struct capture out, err;
    ev_timer signal_timer; /* at `deadline`, for the next signal */
    ev_timer poll;         /* polls for what no descriptor reports */
    lsched_nanos poll_interval;
};

/* Takes over the launch's pipes. */
void child_watch(struct child *child, struct ev_loop *loop, const struct launch *launch);

/* Reads its output only while `lines` has room. Call it when room has been made. */
void child_throttle(struct child *child);

/* TERM now and KILL later, unless that is under way. */
void child_stop(struct child *child);

/* Shortens `kill_after`, even if TERM has been sent. */
void child_cap_grace(struct child *child, lsched_nanos kill_after);

/* Gives a descriptor back, by polling for the exit instead. False if it has none to spare. */
bool child_spare_descriptor(struct child *child);

/* Stops watching, and calls on_gone. */
void child_abandon(struct child *child);

#endif

/* Runs programs, each in a process group of its own. The I/O thread feeds and drains them, times
 * them and reaps them. It installs no signal handler and waits for no other child. Any other thread
 * may call these functions. */
#ifndef CORE_PROCESS_PROCESS_H
#define CORE_PROCESS_PROCESS_H

#include "core/process/request.h"

struct io;
struct process_table;
struct process;

/* `io` must outlast it, and is started with the first process. NULL if out of memory. */
struct process_table *process_table_new(struct io *io);

/* Caps `kill_after` for every process, present and future. */
void process_table_cap_grace(struct process_table *table, lsched_nanos kill_after);

/* Stops every process, and blocks until their groups are gone or have outlasted KILL. Call
 * process_table_cap_grace first. */
void process_table_stop(struct process_table *table);

/* For a process that is about to exit: stops every program, with that `kill_after` at most, and
 * gives none a result. */
void process_table_stop_silently(struct process_table *table, lsched_nanos kill_after);

/* Whether it was used before a fork that made this process. It is then of no use. */
bool process_table_lost_to_fork(const struct process_table *table);

/* After process_table_stop, once every process has been released. Accepts NULL. */
void process_table_free(struct process_table *table);

/* Starts the program now or, if descriptors or processes are short, once earlier ones have ended.
 * Returns 0, or an errno if there is no way to watch it. Other failures are in its result. */
int process_start(struct process_table *table, const struct process_request *request,
                  struct process **started);

/* NULL until the program has exited, or has failed to start. Valid until process_release. */
const struct process_result *process_result(const struct process *process);

/* For a request with `on_output`, whose program is held up until its output is taken. Takes what
 * has come, and returns true if that is the last: there is then a result. */
bool process_take_output(struct process *process);

/* The next line of what has been taken, valid until the next call. False if there is none. */
bool process_next_line(struct process *process, struct process_line *line);

/* Sends the group TERM, and KILL after `kill_after`. Does not block, and may be repeated. */
void process_stop(struct process *process);

/* Also stops it, if it has no result yet. It is still reaped. */
void process_release(struct process *process);

#endif

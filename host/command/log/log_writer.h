/* Standard error, behind a backlog and a thread of its own, so that a reader that has stopped holds
 * up nobody. Any thread may call these. */
#ifndef HOST_LOG_LOG_WRITER_H
#define HOST_LOG_LOG_WRITER_H

#include "core/lsched.h"

/* `when_idle` is called, on the writer's thread, whenever all has been written. It may put more,
 * and returns when it wants to be called again. The thread starts with the first line. */
void log_writer_open(lsched_nanos (*when_idle)(void));

/* Whether this is a forked child, which may only put and keep order. */
bool log_writer_is_inherited(void);

/* Takes a copy of whole lines; or, where there can be no thread, writes them. False if there is no
 * memory. */
bool log_writer_put(const char *lines, size_t size);

/* Whether the backlog is at its limit, past which only summaries and fatal errors are put. */
bool log_writer_is_full(void);

/* Gives what has been put a moment to be written, so that it comes before the caller's next print.
 * All callers together spend at most a hundredth of the time here. */
void log_writer_keep_order(void);

/* Has `when_idle` called soon. */
void log_writer_request_idle(void);

/* Waits until what has been put is written, the reader has stalled, or `limit` has passed. Nothing
 * is written after that. */
void log_writer_close(lsched_nanos limit);

#endif

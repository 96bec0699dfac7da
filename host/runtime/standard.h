/* Versions of the standard library's functions that are safe beside other threads. */
#ifndef HOST_STANDARD_H
#define HOST_STANDARD_H

#include "runtime/state.h"

/* Opens the standard libraries in a new state, apart from those lsched_lua_library bits. */
void standard_open(lua_State *L, unsigned omitted);

/* Registers the application's functions. Replaces `print`, which writes piece by piece. In a state
 * that the host owns, also:
 * - os.execute, which would make the whole process ignore SIGINT while it waits;
 * - io.popen, which would wait for every other thread's blocked read;
 * - coroutine.resume and coroutine.wrap, so that an interrupt finds the running coroutine.
 * In a worker's, also os.exit, and the standard streams, which then pass on whole lines. */
void standard_make_safe(lua_State *L, struct state *state);

/* Passes on what a worker has written without ending the line. */
void standard_flush_streams(struct state *state);
void standard_close_streams(struct state *state);

#endif

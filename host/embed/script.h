/* Running a script to its end in a state that the host owns: the command's, or a background one. */
#ifndef HOST_EMBED_SCRIPT_H
#define HOST_EMBED_SCRIPT_H

#include "host/job/host.h"

/* Opens the libraries and `sched` in a new state. Modules beside `path`, which may be NULL, can
 * then be required. */
struct host *script_set_up(lua_State *L, const struct host_setup *setup, const char *path);

/* Pops and calls a function. False, with a message in its place, if it raised. Being interrupted is
 * no error. */
bool script_call(lua_State *L, struct host *host);

/* After script_call: calls a function that waits, which may end early. False, with the error on
 * top, if it raised. */
bool script_wait(lua_State *L, struct host *host, int arguments);

/* Whether script_finish would have nothing to wait for. */
bool script_is_idle(const struct host *host);

/* Runs the tasks of every scheduler until none is left. False if a failure went uncollected. */
bool script_finish(lua_State *L, struct host *host);

/* Any thread. Starts nothing new, and breaks off the script unless it is in sched.run, from where
 * it goes on when the runs have finished. */
void script_stop(struct host *host, bool interrupt_runs);

/* How long an interrupted script gets to end: a little more than its <close> handlers may take. */
#define SCRIPT_LAST_CHANCE (2500 * LSCHED_MILLISECOND)

#endif

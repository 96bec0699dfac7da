/* A job's return values and errors: kept as they are in its home, and packed for other states. */
#ifndef HOST_JOB_RESULT_H
#define HOST_JOB_RESULT_H

#include "host/job/job.h"

/* Keeps the values from `first` to the top as the job's results. `source` is the stack index of
 * the copy that it ran on, or 0 if it ran at home. */
void result_keep(lua_State *L, struct job *job, int first, int source);

/* As result_keep, for all the values on the stack. False, with nothing done, if keeping them could
 * raise. */
bool result_keep_simple(lua_State *L, struct job *job);

/* Keeps the value at `error` as the job's last error; or the string at `message` if it cannot
 * move. With `final`, it is the result too. */
void result_keep_error(lua_State *L, struct job *job, int error, int message, int source,
                       bool final);

/* Pushes the results of the ended job whose handle is at `handle`, and returns how many. */
int result_push(lua_State *L, struct job *job, int handle);

/* As result_push, for the tombstone of a job that is done. */
int result_push_from_tombstone(lua_State *L, int handle);

/* Raises the error of a job that failed or was cancelled, and calls job_collect. */
int result_raise(lua_State *L, struct job *job, int handle);

/* Pushes the job's last error: the very value if it was raised in this state, or else a copy. */
void result_push_last_error(lua_State *L, struct job *job);

/* Builds a result that refers to captures while the home still has their originals. */
void result_bring_home(struct state *state, struct job *job);

/* A handle is leaving its home, so others may want the results that were kept there. */
void result_on_crossing(lua_State *L, int handle);

/* The `push_future` of JOB_TYPE; see shareable.h. */
enum future result_push_future(lua_State *L, int handle);

/* Pushes the values as a handle's user value holds them. */
void result_push_list(lua_State *L, int first, int count);

#endif

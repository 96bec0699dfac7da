/* The functions that a script gives a scheduler, to be called around runs and workers. */
#ifndef HOST_JOB_HOOKS_H
#define HOST_JOB_HOOKS_H

#include "host/job/scheduler.h"

extern const char *const HOOK_NAMES[HOOK_COUNT];

/* In the root. `function` is a stack index, and the value there may be false to remove the hook.
 * `copy` is for a copied hook, and is retained; a before_run may have none. */
void hooks_set(lua_State *L, struct scheduler *scheduler, enum hook hook, int function,
               struct snapshot *copy);

/* In the root, for a scheduler that is going. `L` is NULL if the state is closing. */
void hooks_clear(lua_State *L, struct scheduler *scheduler);

/* In the root, once the scheduler has terminated: drops the hooks that cannot be called again,
 * since they may be all that still refers to it. */
void hooks_clear_spent(lua_State *L, struct scheduler *scheduler);

/* Pushes the hook as this state knows it; or nothing, and returns false. */
bool hooks_push(lua_State *L, struct scheduler *scheduler, enum hook hook);

/* As hooks_push, for before_run. If `captures` is not NULL, pushes the hook's copy in that
 * snapshot, which shares its variables with the job. */
bool hooks_push_before_run(lua_State *L, struct scheduler *scheduler, struct snapshot *captures);

/* On the worker's own thread. An error is logged. */
void hooks_call_for_worker(struct state *state, enum hook hook);

/* The `ended` of the hooks' run listener. The event of a job's last run is left for job_end to
 * post. */
void hooks_note_run(struct run_listener *listener, const struct run_event *event);

/* Any thread: queues the event for the root, which calls the hooks for one event at a time. Once
 * the backlog is full, a task's events of one kind are merged, with a count and the latest error.
 */
void hook_event_post(struct hook_event *hook_event);

/* In the root: pops a function, which is to be called like a hook once the job has ended. */
void hooks_on_done(lua_State *L, struct job *job);

/* Any thread, once a job that has on_done functions has ended. */
void hooks_note_done(struct job *job);

/* Pushes a table whose values are lists of the on_done functions that are still to be called. */
void hooks_push_on_done(lua_State *L);

/* In the root: calls on_terminated if its time has come. True if it did. */
bool hooks_notice_termination(struct scheduler *scheduler);

#endif

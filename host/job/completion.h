/* The one path by which a run ends, whether it returned, raised, was interrupted or never began. */
#ifndef HOST_JOB_COMPLETION_H
#define HOST_JOB_COMPLETION_H

#include "host/job/activation.h"

/* Looks at a coroutine that has stopped with that status: sends its stores home, and keeps its
 * results or its error. True if it is only waiting. Otherwise call completion_end_run. */
bool completion_review(struct activation *activation, int status);

/* Keeps the error on top of `state->vm.L`, which it pops. */
void completion_fail(struct state *state, struct run_event *event);

/* Counts the run, plans the next or ends the job, and tells the listeners. */
void completion_end_run(struct run_event *event);

/* For a run that was waiting when its Lua state began to close. Makes no Lua call. */
void completion_abandon(struct job *job, struct lsched_run *run);

/* Pushes the text that the log shows for the error value at that index. */
void completion_push_description(lua_State *L, int error);

#endif

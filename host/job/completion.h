/* The one path by which a run ends, whether it returned, raised, was interrupted or never began. */
#ifndef HOST_JOB_COMPLETION_H
#define HOST_JOB_COMPLETION_H

#include "host/job/activation.h"

/* Looks at a coroutine that has stopped with that status: checks its captures, and keeps its
 * results or its error. True if it is only waiting. Otherwise call completion_end_run. */
bool completion_review(struct activation *activation, int status);

/* Keeps the error on top of `state->L`, which it pops. */
void completion_fail(struct state *state, struct run_event *event);

/* Counts the run, and ends the job or sends it to where its next run starts. */
void completion_end_run(struct run_event *event);

/* For a run that was waiting when its Lua state began to close. Makes no Lua call. */
void completion_abandon(struct job *job, struct lsched_run *run);

/* The next call of a lent job is at home. If that cannot be, the job ends, and this is false. */
bool completion_send_home(struct job *job, struct lsched_run *run, enum stage stage);

/* At home, for a lent run that changed a capture: keeps the change if it is safe to. */
void completion_end_snapshot_run(struct state *state, struct job *job, struct lsched_run *run);

#endif

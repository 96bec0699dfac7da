/* The jobs that a background script runs for the application's calls. On the script's own thread.
 * None of these raises: what goes wrong is the answer to some call. */
#ifndef HOST_EMBED_CALL_JOBS_H
#define HOST_EMBED_CALL_JOBS_H

#include "host/embed/calls.h"
#include "host/job/job_control.h"

/* The owner sets `calls`, `host` and `waker`. */
struct call_jobs {
    struct calls *calls;
    struct host *host;
    struct waker waker; /* woken when a job ends */
    struct call_job *running;
};

/* Starts a job for each call that waits. `functions` is the stack index of the script's table. */
void call_jobs_start(lua_State *L, struct call_jobs *jobs, int functions);

bool call_jobs_have_ended(const struct call_jobs *jobs);

/* Answers the calls whose jobs have ended. If `why` is not NULL, the rest fail with that static
 * text. */
void call_jobs_answer(lua_State *L, struct call_jobs *jobs, const char *why);

#endif

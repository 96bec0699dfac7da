/* Makes the job that a scheduling call asks for, and enters it in its home's job table. */
#ifndef HOST_API_JOB_CREATE_H
#define HOST_API_JOB_CREATE_H

#include "host/api/options.h"

/* A call's own arguments. */
struct job_request {
    struct call call;
    enum lsched_kind kind;
    lsched_nanos delay, period;
    int function; /* a stack index; its options follow it */
    bool on_calendar, is_awaited;
    trigger_factory *new_trigger; /* optional */
};

/* What the call's options and its scheduler's settings make of a request. */
struct job_spec {
    struct scheduler *scheduler;
    struct state *home;
    struct options options;
    int undecorated; /* a stack index: the function as it was given */
    int name;        /* a stack index, unless it is the default for the function */

    struct snapshot *cached_plan; /* job_create sets this */
};

/* Pushes the job's handle, or nil if neither the caller nor on_reject can want it. The caller must
 * then give the job to the core, or call dispatch_release on it. */
struct job *job_create(const struct job_request *request, struct job_spec *spec);

/* The whole of a scheduling call, which must return this. */
int api_schedule(const struct job_request *request);

#endif

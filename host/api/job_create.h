/* Makes the job that a scheduling call asks for, and enters it in its home's household. */
#ifndef HOST_API_JOB_CREATE_H
#define HOST_API_JOB_CREATE_H

#include "host/api/options.h"

/* A call's own arguments. */
struct job_request {
    struct call call;
    enum lsched_kind kind;
    lsched_nanos delay, period;
    int function; /* a stack index; its options follow it */
    bool on_calendar;
    trigger_factory *new_trigger; /* optional */
};

/* What follows from them. */
struct draft {
    struct scheduler *scheduler;
    struct state *home;
    struct options options;
    int undecorated; /* a stack index: the function as it was given */
    int name;        /* a stack index, unless it is the default for the function */

    struct parcel *precedent; /* enlist sets this */
};

/* Pushes the job's handle. The job must then be given to the core with job_release, or to
 * job_release at once. */
struct job *enlist(const struct job_request *request, struct draft *draft);

/* The whole of a scheduling call, which must return this. */
int api_schedule(const struct job_request *request);

#endif

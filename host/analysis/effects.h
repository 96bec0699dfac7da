/* Works out what a set of jobs can do to the objects that they capture, by sending those objects
 * through the flow graphs of the code that can run. It is a points-to analysis in Andersen's style.
 *
 * It errs one way only. Whatever reaches code that cannot be read has escaped, and counts as
 * changed with all that it holds. A job that calls such code stays home. */
#ifndef HOST_ANALYSIS_EFFECTS_H
#define HOST_ANALYSIS_EFFECTS_H

#include "host/copy/pack.h"

struct solver;

struct effects_options {
    const struct shareable *scheduler; /* scheduling on any other ties a job to home */
    bool trusting;       /* the user asked for a worker, so unknown libraries may run there */
    bool sets_up_worker; /* the code may change its worker's own libraries */
    bool script_ended;   /* nothing but the jobs and hooks will read what the jobs keep */
    struct allowance *allowance; /* optional */
};

/* Who calls a function. */
enum role {
    ROLE_JOB,
    ROLE_EXPORTED_JOB, /* any state may ask for its results, and read any part of them */
    ROLE_PERIODIC_JOB, /* what it returns is dropped */
    ROLE_HOOK,         /* called at home with any task, and its error */
    ROLE_ESCAPED,      /* code that cannot be read, with any arguments */

    /* The analysis makes these itself. */
    ROLE_PRODUCER, /* a job as those who wait for its results see it */
    ROLE_RESOURCE, /* the `open` of a sched.per_worker */
    ROLE_MODULE,   /* the chunk of a module that is yet to be loaded */
    ROLE_SHARED,   /* all the calls that the budget had no room to tell apart */
};

/* Pushes the analysis, closed with the calling C function, and more above it. */
struct solver *effects_begin(lua_State *L, const struct effects_options *options);

/* Pops a value that is called in that role. */
void effects_add(struct solver *solver, enum role role);

struct effects_summary {
    struct pack_guide *guide;
    bool reaches_anything; /* some job calls load, or the like */
    bool uses_strings;     /* some job calls their methods */
    unsigned settings;     /* the `enum setting`s that the jobs depend on */
};

/* May load listed modules that the jobs require. */
struct effects_summary effects_solve(struct solver *solver);

/* Marks the nodes that the packer has made with the summary's guide. */
void effects_mark(const struct solver *solver, const struct packer *packer);

#endif

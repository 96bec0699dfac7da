/* Works out what a set of jobs can do to the objects that they capture, by sending those objects
 * through the flow graphs of the code that can run.
 *
 * Anything that a job changes ends up marked: MARK_CHANGING where the write is in plain sight, and
 * MARK_SUSPECT where the object escaped and must be checked after the run. Closures of one
 * prototype are judged together, which keeps the cost linear and errs towards marking. */
#ifndef HOST_ANALYSIS_EFFECTS_H
#define HOST_ANALYSIS_EFFECTS_H

#include "host/copy/snapshot.h"

struct effects;

/* Pushes the analysis, closed with the calling C function, and more above it. Scheduling on
 * anything but `scheduler` ties a job to home. */
struct effects *effects_begin(lua_State *L, const struct shareable *scheduler);

/* The value at `index` is a job's function. */
void effects_add_job(struct effects *effects, int index);

/* The value at `index` is within reach of code that is not analysed. */
void effects_add_escaped(struct effects *effects, int index);

void effects_solve(struct effects *effects);

/* Marks the nodes of a snapshot packed from the same jobs, whose originals are at `objects`. */
void effects_mark(const struct effects *effects, struct snapshot *snapshot, int objects);

struct effects_summary {
    bool reaches_anything; /* some job calls load, or the like */
    bool reads_setting;    /* some job reads a library's field that the script may yet set */
    bool changes_result;   /* some job writes into what another task returned */
    bool new_requirement;  /* the snapshot was packed before it was known */
    int missing_modules;   /* stack index of the set of required modules that are not loaded */
};

struct effects_summary effects_summary(const struct effects *effects);

#endif

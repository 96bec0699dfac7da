/* A result lies in C memory for as long as any state has a handle to its task, and a state that is
 * idle never collects the handles that it has dropped. So as results grow, every state is asked
 * to collect. */
#ifndef HOST_JOB_GC_PRESSURE_H
#define HOST_JOB_GC_PRESSURE_H

#include "host/copy/snapshot.h"
#include "host/job/host.h"

/* Any thread, with no lock held. */
void gc_pressure_note_result(struct host *host, struct snapshot *result);

#endif

/* The runs that printed something or did not succeed, in bounded memory, for the page. Other runs
 * never come here, and so take no lock. They are kept by name, and outlive their tasks and a
 * reload. Any thread may call these. Short of memory, a run is not kept. */
#ifndef HOST_STATUS_KEPT_RUNS_H
#define HOST_STATUS_KEPT_RUNS_H

#include "core/history/records.h"
#include "host/metrics/run_stats.h"

/* Before the first run. */
void kept_runs_start(void);

/* On the thread of the job's run in progress. */
void kept_runs_add_output(const struct job *job, const char *bytes, size_t size);

/* Keeps a run that has ended. */
keep_run_fn kept_runs_end;

/* Visits the runs of a name, as history_encode_name has it, under a lock and in no order. */
typedef void kept_runs_visit_fn(void *context, const struct run_record *run);
void kept_runs_each(const char *key, kept_runs_visit_fn *visit, void *context);

#endif

/* Where a job was placed and why, as users are told. */
#ifndef HOST_JOB_JOB_PLACEMENT_H
#define HOST_JOB_JOB_PLACEMENT_H

#include "host/job/job.h"

enum { REASON_SIZE = 512 };

/* In the job's home. Takes over the reference to `reason`. Unless that is NULL, the job must have
 * an extra. */
void job_record_verdict(struct job *job, const struct candidate *verdict, struct text *reason);

/* Any thread. An enum placement, or PLACE_UNDECIDED. */
uint8_t job_placement(const struct job *job);

/* Any thread. Why the job has that placement, cut to fit; empty if it needs no reason. */
void job_copy_reason(const struct job *job, uint8_t placement, char reason[REASON_SIZE]);

#endif

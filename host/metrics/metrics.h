/* Prometheus's text format. Its cost and size do not grow with the number of tasks. */
#ifndef HOST_METRICS_METRICS_H
#define HOST_METRICS_METRICS_H

#include "host/metrics/script_stats.h"

#define METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Writes the metrics. Needs the lock of script_stats. */
void metrics_write(FILE *out, const struct script_stats *script_stats);

/* The metrics as a string to free. Takes the lock itself. NULL if out of memory. */
char *metrics_text(struct script_stats *script_stats);

#endif

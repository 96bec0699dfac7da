/* Prometheus's text format. Its cost and size do not grow with the number of tasks. */
#ifndef HOST_STATUS_METRICS_H
#define HOST_STATUS_METRICS_H

#include "host/command/status/monitor.h"

#define METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Needs the monitor's lock. */
void metrics_write(FILE *out, const struct monitor *monitor);

#endif

/* Starts a program with fork: as another user, which posix_spawn cannot do, or where that would
 * leave it our descriptors. */
#ifndef CORE_PROCESS_LAUNCH_AS_H
#define CORE_PROCESS_LAUNCH_AS_H

#include "core/process/program.h"

/* `streams` become its first three descriptors; a negative one is /dev/null. Returns 0; or an
 * errno, after setting `failure` if it knows the step that failed. The program has then not run. */
int launch_as(const struct program *program, const char *path, const int *streams, pid_t *pid,
              enum process_failure *failure);

#endif

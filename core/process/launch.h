/* Starts a program with pipes to it, default signals, and no other descriptor. */
#ifndef CORE_PROCESS_LAUNCH_H
#define CORE_PROCESS_LAUNCH_H

#include "core/process/program.h"

#include <sys/types.h>

enum { STREAM_COUNT = 3, NO_DESCRIPTOR = -1 };

struct launch {
    pid_t pid;               /* also the group's number; 0 after a failure */
    int pipes[STREAM_COUNT]; /* our ends, which do not block, by the child's descriptor number */
    enum process_failure failure;
    int error;
};

/* Without `has_input`, stdin is /dev/null. A failure leaves nothing open. */
struct launch launch_program(const struct program *program, bool has_input, int ceiling);

/* Whether it failed for want of something that an ending process gives back. */
bool launch_was_short(const struct launch *launch);

/* Descriptors from this number up are left for the rest of the application. */
int launch_descriptor_ceiling(void);

#endif

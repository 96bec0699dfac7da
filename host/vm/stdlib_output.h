/* Output whose lines do not mix with those of other threads. */
#ifndef HOST_VM_STDLIB_OUTPUT_H
#define HOST_VM_STDLIB_OUTPUT_H

#include "host/vm/vm.h"

#include <stdio.h>

/* Replaces `print`, whose standard version writes a line piece by piece. */
int stdlib_print(lua_State *L);

/* For a worker, or a state whose output is copied: a stream that passes whole lines on to stdout or
 * stderr, until it is closed. */
FILE *stdlib_open_stream(lua_State *L, struct vm *vm, FILE *target);
void stdlib_close_streams(struct vm *vm);

/* Passes on what has been written without ending the line. */
void stdlib_flush_streams(struct vm *vm);

#endif

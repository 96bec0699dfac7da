/* Versions of the standard library's functions that are safe beside other threads. */
#ifndef HOST_VM_STDLIB_OVERRIDES_H
#define HOST_VM_STDLIB_OVERRIDES_H

#include "host/vm/vm.h"

/* Opens the standard libraries in a new state, apart from those lsched_lua_library bits. */
void stdlib_open(lua_State *L, unsigned omitted);

/* Registers the application's functions. Replaces `print`, which writes piece by piece, and
 * os.exit. In a state that the host owns, also the rest of stdlib_process.h, and the functions that
 * run a coroutine, so that an interrupt finds it. In a worker's, also the standard streams, which
 * then pass on whole lines. */
void stdlib_override(lua_State *L, struct vm *vm, lua_CFunction exit);

#endif

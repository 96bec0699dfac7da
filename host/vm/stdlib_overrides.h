/* Versions of the standard library's functions that are safe beside other threads. */
#ifndef HOST_VM_STDLIB_OVERRIDES_H
#define HOST_VM_STDLIB_OVERRIDES_H

#include "host/vm/vm.h"

/* Opens the standard libraries in a new state, apart from those lsched_lua_library bits. */
void stdlib_open(lua_State *L, unsigned omitted);

/* For an application's state, which may have what workers are to lack. Jobs that use such a library
 * will stay at home. Returns what workers can do without: string methods and `require` are used
 * where no job names them, so workers have those if this state does. */
unsigned stdlib_reconcile(lua_State *L, unsigned omitted);

/* Registers the application's functions. Replaces `print`, which writes piece by piece, and
 * os.exit, and the functions by which code could get away from an interrupt. In a state that the
 * host owns, also the rest of stdlib_process.h. In a worker's, also the standard streams, which
 * then pass on whole lines. */
void stdlib_override(lua_State *L, struct vm *vm, lua_CFunction exit);

#endif

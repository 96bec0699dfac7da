/* Versions of the standard library's functions that are safe beside other threads. */
#ifndef HOST_VM_STDLIB_OVERRIDES_H
#define HOST_VM_STDLIB_OVERRIDES_H

#include "host/vm/vm.h"

/* Opens the standard libraries in a new state, except the lsched_lua_library bits in `omitted`. */
void stdlib_open(lua_State *L, unsigned omitted);

/* An application's state may have libraries that are `omitted` from workers. This keeps the jobs
 * that use them at home, and returns the libraries that workers can really do without. Workers have
 * string methods and `require` if this state does, since those are used where no job names them. */
unsigned stdlib_reconcile(lua_State *L, unsigned omitted);

/* Registers the application's functions, and replaces:
 * - `print`, os.exit, and the functions by which code could get away from an interrupt;
 * - in a state that the host owns, os.execute and io.popen;
 * - in a worker's state, the standard streams, which then pass on whole lines. */
void stdlib_override(lua_State *L, struct vm *vm, lua_CFunction exit);

#endif

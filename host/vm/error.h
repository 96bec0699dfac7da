/* Our own error values, which a script can tell apart by their `kind`. */
#ifndef HOST_VM_ERROR_H
#define HOST_VM_ERROR_H

#include <lua.h>

/* Pushes { kind = ..., message = ... }, which prints as its message. Pops the message. */
void push_error_of_kind(lua_State *L, const char *kind);

#endif

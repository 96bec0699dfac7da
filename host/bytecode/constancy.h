/* Proves that a variable which a closure has captured can never be assigned again. That takes the
 * code that declared it, which is looked for around the functions on the call stack. */
#ifndef HOST_BYTECODE_CONSTANCY_H
#define HOST_BYTECODE_CONSTANCY_H

#include "host/bytecode/code.h"

/* Sets an entry of `constant` for each upvalue of the Lua closure at `function`: true only if it
 * is a local of the enclosing function, and proved. */
void constancy_find(lua_State *L, int function, bool *constant);

#endif

/* The modules that code is known to require, which must cross with its closures. */
#ifndef HOST_COPY_REQUIRED_MODULES_H
#define HOST_COPY_REQUIRED_MODULES_H

#include "host/bytecode/code.h"

/* Holds from now on for every closure with the same code. False if it was known already. */
bool requirements_add(lua_State *L, int closure, struct slice module);

/* Pushes the set of module names, and more below it. False if there are none. */
bool requirements_push(lua_State *L, int closure);

#endif

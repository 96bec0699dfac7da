/* The name of a job that is given none: where its function was defined; or, for one in C or a
 * callable table, where it is being scheduled. */
#ifndef HOST_NAMING_H
#define HOST_NAMING_H

#include "runtime/state.h"

/* Pushes the name. The same as text is the state's, so retain it before a finaliser can run. */
struct text *naming_push_default(lua_State *L, struct state *state, int function);

#endif

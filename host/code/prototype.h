/* The one look behind Lua's API, which cannot tell whether two closures share a prototype
 * without dumping both. */
#ifndef HOST_PROTOTYPE_H
#define HOST_PROTOTYPE_H

#include <lua.h>

/* Equal for Lua closures of one prototype. It may be reused once they are all collected. */
const void *prototype_of(lua_State *L, int index);

/* Raises unless this Lua lays its closures out as we expect. */
void prototype_check_layout(lua_State *L);

#endif

#ifndef HOST_MODULE_H
#define HOST_MODULE_H

#include <lua.h>

/* Pushes the `sched` table. Opening it again in one state gives the same table. */
__attribute__((visibility("default"))) int luaopen_sched(lua_State *L);

/* The same, for a state that belongs to the host, which then makes its standard library safe. */
int module_open_owned(lua_State *L);

#endif

#ifndef HOST_MODULE_H
#define HOST_MODULE_H

#include "runtime/host.h"

/* Makes the state the root of a new host, and sets the global and the module `sched`. */
struct host *module_install(lua_State *L, const struct host_setup *setup);

#endif

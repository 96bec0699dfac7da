#ifndef HOST_API_MODULE_H
#define HOST_API_MODULE_H

#include "host/job/host.h"

/* Makes the state the root of a new host, and sets the global and the module `sched`. */
struct host *module_install(lua_State *L, const struct host_setup *setup);

#endif

#ifndef HOST_API_MODULE_H
#define HOST_API_MODULE_H

#include "host/job/host.h"

/* Makes the state the root of a new host, and sets the global and the module `sched`. */
struct host *module_install(lua_State *L, const struct host_setup *setup);

/* Exported, so that Lua finds it in sched.so even before `require "sched"`. */
__attribute__((visibility("default"))) int luaopen_sched_socket(lua_State *L);

#endif

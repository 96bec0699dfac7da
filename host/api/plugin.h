/* Loading an optional module for a Lua state. */
#ifndef HOST_API_PLUGIN_H
#define HOST_API_PLUGIN_H

#include "core/base/plugin.h"

#include <lua.h>

/* As plugin_open, with the state's package.cpath as the search path. If the module cannot be
 * loaded, pushes the reason and returns NULL. */
const void *plugin_load(lua_State *L, const struct plugin *plugin);

#endif

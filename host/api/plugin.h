/* Loading an optional module for a Lua state. */
#ifndef HOST_API_PLUGIN_H
#define HOST_API_PLUGIN_H

#include "core/base/plugin.h"

#include <lua.h>

/* Also looks along the state's package.cpath. NULL, with the reason pushed, if it cannot be loaded.
 */
const void *plugin_load(lua_State *L, const struct plugin *plugin);

#endif

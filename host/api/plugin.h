/* Parts that need a library of their own. Each is a shared object, loaded on first use and never
 * unloaded, that exports one table. */
#ifndef HOST_API_PLUGIN_H
#define HOST_API_PLUGIN_H

#include <lua.h>

struct plugin {
    const char *name;   /* its file's, without ".so" */
    const char *symbol; /* a structure whose first member is the LSCHED_VERSION it was built with */

    /* For errors, as in "calendar", "GLib" and "libglib2.0-dev". */
    const char *noun, *library, *package;
};

/* From any state. NULL, with the reason pushed, if it cannot be loaded. */
const void *plugin_load(lua_State *L, const struct plugin *plugin);

#endif

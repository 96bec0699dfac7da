/* The calendar module, loaded on first use, with the zones that it has read for this host. */
#ifndef HOST_ALMANAC_H
#define HOST_ALMANAC_H

#include "calendar/module.h"

#include <lua.h>

struct host;

struct almanac {
    const struct calendar_module *module;
    struct atlas *atlas;
};

/* From any state of the host. NULL, with the reason pushed, if the module cannot be loaded. */
const struct almanac *almanac_open(lua_State *L, struct host *host);

void almanac_close(struct host *host);

#endif

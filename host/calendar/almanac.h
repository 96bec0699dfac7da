/* The calendar module, loaded on first use, with the zones that it has read for this host. */
#ifndef HOST_ALMANAC_H
#define HOST_ALMANAC_H

#include "calendar/module.h"

#include <lua.h>

struct host;

enum { ALMANAC_WARNINGS = 256 };

struct almanac {
    const struct calendar_module *module;
    struct atlas *atlas;
    _Atomic uint64_t warned[ALMANAC_WARNINGS]; /* hashes of warnings that have been logged */
};

/* From any state of the host. NULL, with the reason pushed, if the module cannot be loaded. */
const struct almanac *almanac_open(lua_State *L, struct host *host);

/* Once the almanac is open. Logs the warning, unless it remembers having done so. */
void almanac_warn(struct host *host, const char *warning);

void almanac_close(struct host *host);

#endif

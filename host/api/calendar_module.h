/* What a host keeps for calendar jobs: the calendar module, which is loaded on first use, the zones
 * that it has read, and a watch on the wall clock. From any state of the host. */
#ifndef HOST_API_CALENDAR_MODULE_H
#define HOST_API_CALENDAR_MODULE_H

#include "core/calendar/module.h"

#include <lua.h>

/* If the module cannot be loaded, pushes the reason, and the result's `module` is NULL. */
struct calendar calendar_load(lua_State *L);

/* Logs the warning, unless it remembers having done so. */
void calendar_warn_once(lua_State *L, const char *warning);

/* Makes sure that calendar jobs are planned again whenever the real clock is set. Returns 0, or an
 * error number. */
int calendar_watch_clock(lua_State *L);

#endif

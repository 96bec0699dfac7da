/* Loading optional modules for a C program. A failure is explained for lsched_last_error. */
#ifndef CORE_API_MODULES_H
#define CORE_API_MODULES_H

#include "core/base/plugin.h"
#include "core/calendar/module.h"

/* As plugin_open, with no Lua search path. */
const void *api_load_module(const struct plugin *plugin);

/* Gives a zeroed calendar the module and an empty cache of zones, and leaves a loaded one alone.
 * False if the module is missing. */
bool api_load_calendar(struct calendar *calendar);

/* Accepts a zeroed calendar. */
void api_free_calendar(struct calendar calendar);

#endif

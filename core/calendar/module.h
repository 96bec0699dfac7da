/* The calendar needs GLib, so it is a shared object of its own. This table is all that it exports.
 * The headers beside this one describe the functions. */
#ifndef CORE_CALENDAR_MODULE_H
#define CORE_CALENDAR_MODULE_H

#include "core/calendar/cron.h"
#include "core/calendar/iso8601.h"

#define CALENDAR_MODULE_NAME "sched_calendar"
#define CALENDAR_MODULE_SYMBOL "lsched_calendar"

struct calendar_module {
    const char *version; /* must be the LSCHED_VERSION of whoever loads it */
    __typeof__(zone_cache_new) *zone_cache_new;
    __typeof__(zone_cache_free) *zone_cache_free;
    __typeof__(zone_cache_find) *zone_cache_find;
    __typeof__(zone_name) *zone_name;
    __typeof__(cron_parse) *cron_parse;
    __typeof__(cron_next) *cron_next;
    __typeof__(iso8601_parse) *iso8601_parse;
    __typeof__(iso8601_format) *iso8601_format;
};

/* The module, with the zones that it has read for one user. Both are NULL without the module. */
struct calendar {
    const struct calendar_module *module;
    struct zone_cache *zone_cache;
};

#endif

#include "core/calendar/module.h"

#include "core/lsched.h"

__attribute__((visibility("default"))) const struct calendar_module lsched_calendar = {
    .version = LSCHED_VERSION,
    .zone_cache_new = zone_cache_new,
    .zone_cache_free = zone_cache_free,
    .zone_cache_find = zone_cache_find,
    .zone_name = zone_name,
    .cron_parse = cron_parse,
    .cron_next = cron_next,
    .iso8601_parse = iso8601_parse,
    .iso8601_format = iso8601_format,
};

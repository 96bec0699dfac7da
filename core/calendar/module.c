#include "core/calendar/module.h"

#include "core/lsched.h"

__attribute__((visibility("default"))) const struct calendar_module lsched_calendar = {
    .version = LSCHED_VERSION,
    .atlas_new = atlas_new,
    .atlas_free = atlas_free,
    .atlas_find = atlas_find,
    .zone_name = zone_name,
    .cron_parse = cron_parse,
    .cron_next = cron_next,
    .iso8601_parse = iso8601_parse,
    .iso8601_format = iso8601_format,
};

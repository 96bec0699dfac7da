#include "core/api/modules.h"

#include "core/api/error.h"
#include "core/calendar/cron_schedule.h"

const void *api_load_module(const struct plugin *plugin) {
    char problem[PLUGIN_ERROR_SIZE];
    const void *table = plugin_open(plugin, "", "the program's rpath", problem);
    if (!table) error_explain(LSCHED_UNAVAILABLE, "%s", problem);
    return table;
}

bool api_load_calendar(struct calendar *calendar) {
    if (!calendar->module && (calendar->module = api_load_module(&CALENDAR_PLUGIN)))
        calendar->zone_cache = calendar->module->zone_cache_new();
    return calendar->module != NULL;
}

void api_free_calendar(struct calendar calendar) {
    if (calendar.module) calendar.module->zone_cache_free(calendar.zone_cache);
}

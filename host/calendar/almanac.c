#include "calendar/almanac.h"

#include "base/plugin.h"
#include "runtime/host.h"

#include <stdlib.h>

static const struct plugin CALENDAR = {CALENDAR_MODULE_NAME, CALENDAR_MODULE_SYMBOL, "calendar",
                                       "GLib", "libglib2.0-dev"};

static void free_almanac(struct almanac *almanac) {
    almanac->module->atlas_free(almanac->atlas);
    free(almanac);
}

const struct almanac *almanac_open(lua_State *L, struct host *host) {
    struct almanac *earlier = host->almanac;
    if (earlier) return earlier;
    const struct calendar_module *module = plugin_load(L, &CALENDAR);
    if (!module) return NULL;
    struct almanac *almanac = allocate(L, sizeof *almanac);
    *almanac = (struct almanac){module, module->atlas_new()};
    if (atomic_compare_exchange_strong(&host->almanac, &earlier, almanac)) return almanac;
    free_almanac(almanac);
    return earlier;
}

void almanac_close(struct host *host) {
    if (host->almanac) free_almanac(host->almanac);
}

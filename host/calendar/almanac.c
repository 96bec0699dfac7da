#include "calendar/almanac.h"

#include "base/map.h"
#include "base/plugin.h"
#include "runtime/log.h"

#include <stdlib.h>
#include <string.h>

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
    *almanac = (struct almanac){module, .atlas = module->atlas_new()};
    if (atomic_compare_exchange_strong(&host->almanac, &earlier, almanac)) return almanac;
    free_almanac(almanac);
    return earlier;
}

/* The table has a fixed size, so that a script which makes up expressions cannot grow it. */
void almanac_warn(struct host *host, const char *warning) {
    enum { PROBES = 8 };
    struct almanac *almanac = host->almanac;
    uint64_t hash = key_of_bytes(warning, strlen(warning));
    for (uint64_t i = 0; i <= PROBES; i++) {
        _Atomic uint64_t *slot = &almanac->warned[(hash + i) % ALMANAC_WARNINGS];
        uint64_t held = *slot;
        if (held && held != hash && i < PROBES) continue;
        if (atomic_exchange(slot, hash) != hash)
            log_write(&host->setup, LSCHED_LOG_WARNING, NULL, warning, strlen(warning));
        return;
    }
}

void almanac_close(struct host *host) {
    if (host->almanac) free_almanac(host->almanac);
}

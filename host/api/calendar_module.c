#include "host/api/calendar_module.h"

#include "core/calendar/clock_change.h"
#include "core/pool/trigger.h"
#include "host/api/plugin.h"
#include "host/job/scheduler.h"
#include "host/vm/log.h"

#include <errno.h>
#include <string.h>

enum { WARNINGS = 256 };

struct almanac {
    struct extension base; /* its lock guards the next two */
    struct calendar calendar;
    struct clock_watch *watch;
    _Atomic uint64_t warned[WARNINGS]; /* hashes of warnings that have been logged */
};

static void stop(struct extension *extension) {
    clock_watch_stop(((struct almanac *)extension)->watch);
}

static void close_almanac(struct extension *extension) {
    struct calendar calendar = ((struct almanac *)extension)->calendar;
    if (calendar.module) calendar.module->atlas_free(calendar.atlas);
}

static struct almanac *almanac_of(lua_State *L) {
    static const struct extension_type TYPE = {sizeof(struct almanac), stop, close_almanac};
    struct almanac *almanac = host_extension(state_of(L)->host, &TYPE);
    if (!almanac) raise_no_memory(L);
    return almanac;
}

/* `module` is NULL only to look. */
static struct calendar adopt(struct almanac *almanac, const struct calendar_module *module) {
    pthread_mutex_lock(&almanac->base.lock);
    if (module && !almanac->calendar.module)
        almanac->calendar = (struct calendar){module, module->atlas_new()};
    struct calendar calendar = almanac->calendar;
    pthread_mutex_unlock(&almanac->base.lock);
    return calendar;
}

struct calendar almanac_open(lua_State *L) {
    static const struct plugin PLUGIN = {CALENDAR_MODULE_NAME, CALENDAR_MODULE_SYMBOL, "calendar",
                                         "GLib", "libglib2.0-dev"};
    struct almanac *almanac = almanac_of(L);
    struct calendar calendar = adopt(almanac, NULL);
    return calendar.module ? calendar : adopt(almanac, plugin_load(L, &PLUGIN));
}

/* The table has a fixed size, so that a script which makes up expressions cannot grow it. */
void almanac_warn(lua_State *L, const char *warning) {
    enum { PROBES = 8 };
    struct almanac *almanac = almanac_of(L);
    uint64_t hash = hash_bytes(warning, strlen(warning));
    for (uint64_t i = 0; i <= PROBES; i++) {
        _Atomic uint64_t *slot = &almanac->warned[(hash + i) % WARNINGS];
        uint64_t held = *slot;
        if (held && held != hash && i < PROBES) continue;
        if (atomic_exchange(slot, hash) != hash)
            log_format(&almanac->base.host->setup, LSCHED_LOG_WARNING, NULL, "%s", warning);
        return;
    }
}

static void follow_clock(struct scheduler *scheduler, void *unused) {
    (void)unused;
    if (!scheduler->virtual_clock) triggers_notice_clock(scheduler->pool);
}

static void on_clock_change(void *host) {
    host_each_scheduler(host, follow_clock, NULL);
}

int almanac_watch_clock(lua_State *L) {
    struct almanac *almanac = almanac_of(L);
    pthread_mutex_lock(&almanac->base.lock);
    if (!almanac->watch) almanac->watch = clock_watch_start(on_clock_change, almanac->base.host);
    int error = almanac->watch ? 0 : errno;
    pthread_mutex_unlock(&almanac->base.lock);
    return error;
}

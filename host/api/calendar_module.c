#include "host/api/calendar_module.h"

#include "core/base/hash.h"
#include "core/calendar/cron_schedule.h"
#include "core/calendar/wall_clock.h"
#include "core/io/clock_change.h"
#include "core/pool/trigger.h"
#include "host/api/plugin.h"
#include "host/job/scheduler.h"
#include "host/vm/log.h"

#include <string.h>

enum { WARNINGS = 256 };

struct host_calendar {
    struct extension base; /* its lock guards the next two */
    struct calendar calendar;
    struct clock_watch watch;
    uint64_t clock_changes;            /* that the triggers have been told of; the I/O thread's */
    _Atomic uint64_t warned[WARNINGS]; /* hashes of warnings that have been logged */
};

static void stop(struct extension *extension) {
    clock_watch_stop(&((struct host_calendar *)extension)->watch);
}

static void close_host_calendar(struct extension *extension) {
    struct calendar calendar = ((struct host_calendar *)extension)->calendar;
    if (calendar.module) calendar.module->zone_cache_free(calendar.zone_cache);
}

static struct host_calendar *host_calendar_of(lua_State *L) {
    static const struct extension_type TYPE = {sizeof(struct host_calendar), stop,
                                               close_host_calendar};
    struct host_calendar *host_calendar = host_extension(state_of(L)->host, &TYPE);
    if (!host_calendar) raise_no_memory(L);
    return host_calendar;
}

/* `module` is NULL only to look. */
static struct calendar adopt(struct host_calendar *host_calendar,
                             const struct calendar_module *module) {
    pthread_mutex_lock(&host_calendar->base.lock);
    if (module && !host_calendar->calendar.module)
        host_calendar->calendar = (struct calendar){module, module->zone_cache_new()};
    struct calendar calendar = host_calendar->calendar;
    pthread_mutex_unlock(&host_calendar->base.lock);
    return calendar;
}

struct calendar calendar_load(lua_State *L) {
    struct host_calendar *host_calendar = host_calendar_of(L);
    struct calendar calendar = adopt(host_calendar, NULL);
    return calendar.module ? calendar : adopt(host_calendar, plugin_load(L, &CALENDAR_PLUGIN));
}

/* The table has a fixed size, so that a script which makes up expressions cannot grow it. */
void calendar_warn_once(lua_State *L, const char *warning) {
    enum { PROBES = 8 };
    struct host_calendar *host_calendar = host_calendar_of(L);
    uint64_t hash = hash_bytes(warning, strlen(warning));
    for (uint64_t i = 0; i <= PROBES; i++) {
        _Atomic uint64_t *slot = &host_calendar->warned[(hash + i) % WARNINGS];
        uint64_t held = *slot;
        if (held && held != hash && i < PROBES) continue;
        if (atomic_exchange(slot, hash) != hash)
            log_printf(&host_calendar->base.host->setup, LSCHED_LOG_WARNING, NULL, "%s", warning);
        return;
    }
}

static void follow_clock(struct scheduler *scheduler, void *unused) {
    (void)unused;
    if (!scheduler->virtual_clock) triggers_notice_clock(scheduler->pool);
}

static void on_clock_change(void *context) {
    struct host_calendar *host_calendar = context;
    uint64_t before = host_calendar->clock_changes;
    host_calendar->clock_changes = wall_clock_changes();
    if (host_calendar->clock_changes != before)
        host_each_scheduler(host_calendar->base.host, follow_clock, NULL);
}

int calendar_watch_clock(lua_State *L) {
    struct host_calendar *host_calendar = host_calendar_of(L);
    pthread_mutex_lock(&host_calendar->base.lock);
    int error = clock_watch_start(&host_calendar->watch, host_calendar->base.host->io,
                                  on_clock_change, host_calendar);
    pthread_mutex_unlock(&host_calendar->base.lock);
    return error;
}

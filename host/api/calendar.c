#include "host/api/calendar.h"

#include "core/calendar/calendar_trigger.h"
#include "core/calendar/wall_clock.h"
#include "host/api/calendar_module.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* ---- Arguments ---- */

struct calendar check_calendar(struct call call) {
    struct calendar calendar = calendar_load(call.L);
    if (!calendar.module) call_error(call, "%s", lua_tostring(call.L, -1));
    return calendar;
}

struct zone *check_zone(struct call call, int index) {
    struct calendar calendar = check_calendar(call);
    size_t length = 0;
    const char *name = index ? lua_tolstring(call.L, index, &length) : NULL;
    bool is_whole = !name || strlen(name) == length;
    struct zone *zone =
        is_whole ? calendar.module->zone_cache_find(calendar.zone_cache, name) : NULL;
    if (zone) return zone;
    if (name)
        call_error(
            call,
            "unknown time zone \"%s\": expected a name from the tzdata package such as "
            "\"Europe/Berlin\", an offset such as \"+02:00\", or a POSIX rule with its dates",
            name);
    const char *setting = getenv("TZ");
    call_error(call, "unknown local time zone \"%s\": correct TZ, or name a zone",
               setting ? setting : "/etc/localtime");
}

static void warn(struct call call, int expression, const char *what, const char *why) {
    lua_State *L = call.L;
    calendar_warn_once(L, lua_pushfstring(L, "%s: the expression \"%s\" %s: %s", call.name,
                                          lua_tostring(L, expression), what, why));
    lua_pop(L, 1);
}

struct zone *check_cron(struct call call, int index, int tz, struct cron *cron) {
    if (lua_type(call.L, index) != LUA_TSTRING)
        call_error(call, "the expression must be text such as \"30 2 * * *\", not a %s value",
                   luaL_typename(call.L, index));
    const struct calendar_module *module = check_calendar(call).module;
    size_t length;
    const char *text = lua_tolstring(call.L, index, &length);
    char problem[CRON_PROBLEM_SIZE];
    enum cron_verdict verdict = module->cron_parse(text, length, cron, problem);
    if (verdict == CRON_INVALID || verdict == CRON_MISLEADING)
        call_error(call, "the expression \"%s\" is not valid: %s", text, problem);
    if (verdict == CRON_AMBIGUOUS) warn(call, index, "is ambiguous", problem);
    if (!cron->zone_length) return check_zone(call, tz);

    lua_pushlstring(call.L, text + cron->zone_at, cron->zone_length);
    struct zone *zone = check_zone(call, lua_gettop(call.L));
    lua_pop(call.L, 1);
    const char *ours = module->zone_name(zone),
               *other = tz ? module->zone_name(check_zone(call, tz)) : ours;
    if (strcmp(ours, other) != 0)
        call_error(call,
                   "the expression \"%s\" is in %s, but the option tz is %s; give only one zone",
                   text, ours, other);
    return zone;
}

void check_fires(struct call call, int index, const struct cron *cron, struct zone *zone,
                 epoch_seconds now) {
    const struct calendar_module *module = check_calendar(call).module;
    if (now <= CIVIL_LAST && module->cron_next(cron, zone, now) != CIVIL_NEVER) return;
    if (!cron->has_years || module->cron_next(cron, zone, -2 * CIVIL_DAY) == CIVIL_NEVER)
        call_error(call, "the expression \"%s\" never fires in %s", lua_tostring(call.L, index),
                   module->zone_name(zone));
    warn(call, index, "fires no more", "its last time has passed");
}

static epoch_micros check_epoch(struct call call, int index) {
    lua_Number seconds = lua_tonumber(call.L, index), whole = floor(seconds);
    if (!(whole >= (lua_Number)CIVIL_FIRST && whole <= (lua_Number)CIVIL_LAST))
        call_error(call, "the time %s is not in the years 1 to 9999; it counts seconds from 1970",
                   luaL_tolstring(call.L, index, NULL));
    return (epoch_seconds)whole * CIVIL_MICROS + llround((seconds - whole) * CIVIL_MICROS);
}

epoch_micros check_time(struct call call, int index, struct zone *zone) {
    if (lua_type(call.L, index) == LUA_TNUMBER) return check_epoch(call, index);
    if (lua_type(call.L, index) != LUA_TSTRING)
        call_error(call, "the time must be epoch seconds or ISO 8601 text, not a %s value",
                   luaL_typename(call.L, index));
    size_t length;
    const char *text = lua_tolstring(call.L, index, &length);
    epoch_micros time;
    if (!zone) zone = check_zone(call, 0);
    const char *problem = check_calendar(call).module->iso8601_parse(text, length, zone, &time);
    if (problem) call_error(call, "the time \"%s\" is not valid: %s", text, problem);
    return time;
}

/* ---- Tasks ---- */

static struct trigger *new_trigger(struct call call, const struct options *options,
                                   struct calendar_config *config) {
    const struct scheduler *scheduler = api_scheduler(call.L);
    int error = scheduler->virtual_clock ? 0 : calendar_watch_clock(call.L);
    if (error) call_error(call, "cannot watch the wall clock: %s", strerror(error));
    config->missed = (enum lsched_missed)options->missed;
    config->jitter = options->jitter;
    return calendar_trigger_new(scheduler->pool, config);
}

struct trigger *calendar_at(struct call call, const struct options *options) {
    struct calendar_config config = {0};
    if (options->tz || lua_type(call.L, 1) == LUA_TSTRING) {
        config.schedule.module = check_calendar(call).module;
        config.schedule.zone = check_zone(call, options->tz);
    }
    config.time = check_time(call, 1, config.schedule.zone);
    return new_trigger(call, options, &config);
}

struct trigger *calendar_cron(struct call call, const struct options *options) {
    struct calendar_config config = {.schedule.module = check_calendar(call).module};
    struct cron_schedule *schedule = &config.schedule;
    schedule->zone = check_cron(call, 1, options->tz, &schedule->cron);
    schedule->expression = lua_tostring(call.L, 1);
    epoch_micros now = wall_clock_read(api_scheduler(call.L)->pool).time;
    check_fires(call, 1, &schedule->cron, schedule->zone, floor_divide(now, CIVIL_MICROS));
    return new_trigger(call, options, &config);
}

/* ---- The wall clock ---- */

int api_time(lua_State *L) {
    struct scheduler *scheduler = api_scheduler(L);
    if (scheduler->virtual_clock)
        push_time(L, wall_clock_read(scheduler->pool).time);
    else
        push_time(L, floor_divide(nanos_read(CLOCK_REALTIME), LSCHED_MICROSECOND));
    return 1;
}

int api_set_time(lua_State *L) {
    struct call call = {L, "sched.set_time"};
    struct scheduler *scheduler = api_scheduler(L);
    if (!scheduler->virtual_clock) call_error(call, "the scheduler needs clock = \"virtual\"");
    wall_clock_set_virtual(scheduler->pool, check_time(call, 1, NULL));
    return 0;
}

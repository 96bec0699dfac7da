#include "host/api/calendar.h"

#include "core/calendar/calendar_trigger.h"
#include "core/calendar/wall_clock.h"
#include "host/api/calendar_module.h"

#include <math.h>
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
    char problem[CALENDAR_PROBLEM_SIZE];
    struct zone *zone = calendar_find_zone(calendar, name, length, problem);
    if (!zone) call_error(call, "%s", problem);
    return zone;
}

static void report(struct call call, enum schedule_verdict verdict, const char *problem) {
    if (verdict == SCHEDULE_REFUSED) call_error(call, "%s", problem);
    if (verdict == SCHEDULE_SOUND) return;
    calendar_warn_once(call.L, lua_pushfstring(call.L, "%s: %s", call.name, problem));
    lua_pop(call.L, 1);
}

struct zone *check_cron(struct call call, int index, int tz, struct cron *cron) {
    if (lua_type(call.L, index) != LUA_TSTRING)
        call_error(call, "the expression must be text such as \"30 2 * * *\", not a %s value",
                   luaL_typename(call.L, index));
    size_t length;
    struct cron_schedule schedule = {.zone = tz ? check_zone(call, tz) : NULL,
                                     .expression = lua_tolstring(call.L, index, &length)};
    char problem[CALENDAR_PROBLEM_SIZE];
    report(call, cron_schedule_read(&schedule, length, check_calendar(call), problem), problem);
    *cron = schedule.cron;
    return schedule.zone;
}

void check_fires(struct call call, int index, const struct cron *cron, struct zone *zone,
                 epoch_seconds now) {
    struct cron_schedule schedule = {check_calendar(call).module, zone, lua_tostring(call.L, index),
                                     *cron};
    char problem[CALENDAR_PROBLEM_SIZE];
    report(call, cron_schedule_check_fires(&schedule, now, problem), problem);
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

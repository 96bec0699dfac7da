#include "host/api/calendar.h"
#include "host/api/calendar_module.h"
#include "host/command/load.h"
#include "host/command/subcommands.h"
#include "host/job/host.h"

/* A number is epoch seconds, even if it could be a date without its dashes. */
static epoch_seconds read_after(struct call call, const char *text, struct zone *zone) {
    if (!text) return nanos_read(CLOCK_REALTIME) / LSCHED_SECOND;
    if (!lua_stringtonumber(call.L, text)) lua_pushstring(call.L, text);
    return floor_divide(check_time(call, lua_gettop(call.L), zone), CIVIL_MICROS);
}

static int print_times(lua_State *L) {
    const struct invocation *invocation = lua_touserdata(L, 1);
    struct call call = {L, "sched next"};
    const struct calendar_module *module = check_calendar(call).module;
    enum { EXPRESSION = 2, ZONE };
    lua_pushstring(L, invocation->operand);
    lua_pushstring(L, invocation->zone);
    struct cron cron;
    struct zone *zone = check_cron(call, EXPRESSION, invocation->zone ? ZONE : 0, &cron);

    epoch_seconds instant = read_after(call, invocation->after, zone);
    for (long i = 0; i < invocation->count && !ferror(stdout); i++) {
        instant = module->cron_next(&cron, zone, instant);
        if (instant == CIVIL_NEVER && i == 0)
            call_error(call, "the expression \"%s\" never fires in %s%s", invocation->operand,
                       module->zone_name(zone),
                       cron.has_years ? ": no time is left in its years" : "");
        if (instant == CIVIL_NEVER) break;
        char text[ISO8601_SIZE];
        module->iso8601_format(instant, zone, text);
        if (invocation->epoch)
            printf("%lld\n", (long long)instant);
        else
            printf("%s %s\n", text, module->zone_name(zone));
    }
    return 0;
}

static int next(lua_State *L) {
    struct invocation *invocation = lua_touserdata(L, 1);
    /* A warning is a plain line here, not an entry in a log. */
    load_host(L, invocation, NULL)->setup.take_record = NULL;
    if (!calendar_load(L).module) return lua_error(L);
    lua_pushcfunction(L, print_times);
    lua_pushlightuserdata(L, invocation);
    bool misused = lua_pcall(L, 1, 0, 0) != LUA_OK;
    if (misused) fprintf(stderr, "%s\n", lua_tostring(L, -1));
    if (fflush(stdout) != 0 || ferror(stdout)) return luaL_error(L, "cannot write the times");
    lua_pushinteger(L, misused ? STATUS_USAGE : STATUS_SUCCESS);
    return 1;
}

enum exit_status next_command(struct invocation *invocation) {
    return load_in_new_state(next, invocation, NULL);
}

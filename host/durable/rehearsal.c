#include "durable/rehearsal.h"

#include "api/calendar.h"
#include "durable/fields.h"

#include <time.h>

/* In the registry: a row for each queue and key. */
#define ROWS "sched.declared"

static void describe_cron(lua_State *L, const struct recurrence *recurrence) {
    const struct calendar_module *module = recurrence->module;
    char start[ISO8601_SIZE];
    epoch_seconds next = module->cron_next(&recurrence->cron, recurrence->zone, time(NULL));
    if (next == CIVIL_NEVER) {
        lua_pushliteral(L, "never");
    } else {
        module->iso8601_format(next, recurrence->zone, start);
        lua_pushfstring(L, "%s %s", start, module->zone_name(recurrence->zone));
    }
    lua_setfield(L, -2, "starts");
    set_text(L, "expression", recurrence->expression);
}

static void push_row(struct call call, const struct depot *queue, const struct write *write) {
    lua_State *L = call.L;
    const struct almanac *almanac = write->timing == DUE_BY_SCHEDULE ? check_almanac(call) : NULL;
    struct calendar calendar = {almanac ? almanac->module : NULL, almanac ? almanac->atlas : NULL};
    struct recurrence recurrence;
    if (!recurrence_parse(write->schedule, calendar, &recurrence))
        call_error(call, "the schedule cannot be stored");
    lua_newtable(L);
    set_text(L, "name", write->key);
    set_text(L, "kind", recurrence.kind == LSCHED_FIXED_RATE ? "every_rate" : "every_delay");
    set_seconds(L, "period", recurrence.period);
    set_seconds(L, "due", write->due);
    set_integer(L, "now", 0);
    if (almanac) describe_cron(L, &recurrence);
    set_integer(L, "order", LUA_MAXINTEGER);
    set_text(L, "placement", "stored");
    lua_pushfstring(L, "it is a job for \"%s\" in \"%s\"", write->handler, queue->label);
    lua_setfield(L, -2, "reason");
}

void rehearsal_note(struct call call, const struct depot *queue, const struct request *request) {
    lua_State *L = call.L;
    luaL_getsubtable(L, LUA_REGISTRYINDEX, ROWS);
    for (size_t i = 0; i < request->count; i++) {
        const struct write *write = &request->writes[i];
        if (!write->key || write->statement == SQL_REVIVE_KEY) continue;
        lua_pushfstring(L, "%s\n%s", queue->label, write->key);
        if (write->statement == SQL_DECLARE)
            push_row(call, queue, write);
        else
            lua_pushnil(L);
        lua_rawset(L, -3);
    }
    lua_pop(L, 1);
}

void rehearsal_add_rows(lua_State *L) {
    int list = lua_gettop(L);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, ROWS);
    for (lua_pushnil(L); lua_next(L, -2);) lua_rawseti(L, list, luaL_len(L, list) + 1);
    lua_pop(L, 1);
}

/* Looking at a scheduler, and shutting it down. */
#include "api/api.h"

#include "api/arguments.h"
#include "nanos.h"
#include "runtime/activation.h"
#include "runtime/log.h"

#include <stdlib.h>
#include <string.h>

int api_now(lua_State *L) {
    lua_pushnumber(L, nanos_to_seconds(lsched_now(api_scheduler(L)->pool)));
    return 1;
}

int api_time(lua_State *L) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    lua_pushnumber(L, (lua_Number)now.tv_sec + nanos_to_seconds(now.tv_nsec));
    return 1;
}

int api_worker(lua_State *L) {
    const struct state *state = state_of(L);
    if (state->scheduler)
        lua_pushinteger(L, state->place);
    else
        lua_pushnil(L);
    return 1;
}

int api_state(lua_State *L) {
    static const char *const STATES[] = {"running", "shutdown", "terminated"};
    lua_pushstring(L, STATES[lsched_state(api_scheduler(L)->pool)]);
    return 1;
}

static void set_count(lua_State *L, const char *name, uint64_t count) {
    lua_pushinteger(L, (lua_Integer)count);
    lua_setfield(L, -2, name);
}

static void set_seconds(lua_State *L, const char *name, lsched_nanos duration) {
    push_duration(L, duration);
    lua_setfield(L, -2, name);
}

int api_stats(lua_State *L) {
    struct lsched_stats stats = lsched_stats(api_scheduler(L)->pool);
    lua_newtable(L);
    set_count(L, "pending", stats.pending);
    set_count(L, "active", stats.active);
    set_count(L, "completed", stats.completed);
    set_count(L, "failed", stats.failed);
    set_count(L, "cancelled", stats.cancelled);
    set_count(L, "rejected", stats.rejected);
    set_count(L, "workers", (uint64_t)stats.workers);
    set_count(L, "largest_workers", (uint64_t)stats.largest_workers);
    lua_newtable(L);
    set_seconds(L, "p50", stats.late_p50);
    set_seconds(L, "p90", stats.late_p90);
    set_seconds(L, "p99", stats.late_p99);
    set_seconds(L, "max", stats.late_max);
    lua_setfield(L, -2, "lateness");
    return 1;
}

/* ---- Shutting down ---- */

int api_shutdown(lua_State *L) {
    lsched_shutdown(api_scheduler(L)->pool);
    return 0;
}

static int free_list(lua_State *L) {
    job_list_free(lua_touserdata(L, 1));
    return 0;
}

static const struct box_type LIST_BOX = {free_list, 0};

static int by_age(const void *left, const void *right) {
    const struct job_entry *a = left, *b = right;
    return (int64_t)(a->job->id - b->job->id) < 0 ? -1 : 1;
}

/* In the order that they were scheduled. */
static int push_handles(lua_State *L, struct job_list *jobs, bool running_too) {
    if (jobs->incomplete) raise_no_memory(L);
    if (jobs->count > 1) qsort(jobs->entries, jobs->count, sizeof *jobs->entries, by_age);
    lua_createtable(L, (int)jobs->count, 0);
    lua_Integer count = 0;
    for (size_t i = 0; i < jobs->count; i++) {
        if (jobs->entries[i].running && !running_too) continue;
        handle_push(L, jobs->entries[i].job);
        lua_rawseti(L, -2, ++count);
    }
    return 1;
}

int api_shutdown_now(lua_State *L) {
    struct scheduler *scheduler = api_scheduler(L);
    const struct activation *caller = state_of(L)->current;
    struct job_list *jobs = box_scoped(L, sizeof *jobs, &LIST_BOX);
    scheduler_stop(scheduler, jobs, true, caller ? caller->job : NULL);
    return push_handles(L, jobs, false);
}

/* ---- Logging ---- */

static int by_bytes(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Appends " key=value" for each field, in order of key, to the string on top. */
static void append_fields(lua_State *L, int fields) {
    int line = lua_gettop(L), count = 0;
    for (lua_pushnil(L); lua_next(L, fields); count++) {
        luaL_checkstack(L, LUA_MINSTACK, "too many fields");
        int key = lua_gettop(L) - 1;
        const char *name = luaL_tolstring(L, key, NULL), *value = luaL_tolstring(L, key + 1, NULL);
        if (*value && !strpbrk(value, " \t\n\"="))
            lua_pushfstring(L, " %s=%s", name, value);
        else
            lua_pushfstring(L, " %s=\"%s\"", name, luaL_gsub(L, value, "\"", "\\\""));
        lua_insert(L, key);
        lua_settop(L, key + 1);
    }
    const char **parts = lua_newuserdatauv(L, (size_t)count * sizeof *parts, 0);
    for (int i = 0; i < count; i++) parts[i] = lua_tostring(L, line + 1 + i);
    qsort((void *)parts, (size_t)count, sizeof *parts, by_bytes);
    luaL_Buffer buffer;
    luaL_buffinit(L, &buffer);
    lua_pushvalue(L, line);
    luaL_addvalue(&buffer);
    for (int i = 0; i < count; i++) luaL_addstring(&buffer, parts[i]);
    luaL_pushresult(&buffer);
}

int api_log(lua_State *L) {
    static const char *const LEVELS[] = {"debug", "info", "warning", "error", "warn", NULL};
    struct call call = {L, "sched.log"};
    int level = check_choice(call, 1, "the level", LEVELS);
    if (lua_isnoneornil(L, 2)) call_error(call, "the message is missing");
    if (!lua_isnoneornil(L, 3) && !lua_istable(L, 3))
        call_error(call, "the fields must be a table");
    lua_settop(L, 3);
    const struct activation *current = state_of(L)->current;
    lua_pushstring(L, current ? "says: " : "");
    luaL_tolstring(L, 2, NULL);
    lua_concat(L, 2);
    if (lua_istable(L, 3)) append_fields(L, 3);
    log_write(level > LOG_ERROR ? LOG_WARNING : (enum log_level)level,
              current ? current->job->name : NULL, lua_tostring(L, -1), lua_rawlen(L, -1));
    return 0;
}

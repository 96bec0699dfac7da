#include "core/queue/request.h"
#include "host/api/calendar.h"
#include "host/command/layout.h"
#include "host/command/load.h"
#include "host/command/subcommands.h"
#include "host/dispatch/dispatch.h"
#include "host/job/job_table.h"
#include "host/job/task_info.h"

static const unsigned char REPORT[] = {
#include "lua/sched/report.inc"
};

static const char STORED = 0; /* a row for each queue and key */

/* A calendar job's first starts, and its zone. */
static void push_starts(lua_State *L, const struct task_info *task, int count) {
    if (!task->has_time) {
        lua_pushliteral(L, "never");
        return;
    }
    struct call call = {L, "sched check"};
    const struct calendar_module *module = check_calendar(call).module;
    struct zone *zone = task->calendar->zone ? task->calendar->zone : check_zone(call, 0);
    luaL_Buffer line;
    luaL_buffinit(L, &line);
    for (epoch_micros time = task->time; count-- > 0 && time != CIVIL_NEVER;
         time = cron_schedule_after(task->calendar, time)) {
        char text[ISO8601_SIZE];
        module->iso8601_format(floor_divide(time, CIVIL_MICROS), zone, text);
        luaL_addstring(&line, text);
        luaL_addchar(&line, ' ');
    }
    luaL_addstring(&line, module->zone_name(zone));
    luaL_pushresult(&line);
}

/* As lua/sched/report.lua takes it. */
static void push_row(lua_State *L, const struct task_info *task, int64_t order, lsched_nanos now,
                     int starts) {
    task_info_push(L, task);
    set_integer(L, "order", order);
    set_duration(L, "now", now);
    if (!task->calendar) return;
    push_starts(L, task, starts);
    lua_setfield(L, -2, "starts");
}

static void push_job_row(lua_State *L, struct job *job) {
    struct task_info task = task_info_of(job);
    uint64_t times = job->extra->times;
    push_row(L, &task, (int64_t)(job->id >> 1), lsched_now(job->scheduler->pool),
             times == 1 ? 1 : 2);
    if (job->stage == STAGE_AWAY) set_text(L, "reason", "on = \"worker\"");
    if (times) set_integer(L, "times", (int64_t)times);
}

static void push_stored_row(lua_State *L, const char *queue, const struct write *write) {
    struct call call = {L, "sched check"};
    bool is_cron = write->timing == DUE_BY_SCHEDULE;
    struct recurrence recurrence;
    if (!recurrence_parse(write->schedule, is_cron ? check_calendar(call) : (struct calendar){0},
                          &recurrence))
        call_error(call, "the schedule cannot be stored");
    struct task_info task = {write->key, strlen(write->key), task_kind_name(recurrence.kind),
                             .placement = "stored"};
    if (is_cron) {
        task.calendar = &recurrence.calendar;
        task.time = recurrence_after(&recurrence, nanos_read(CLOCK_REALTIME) / LSCHED_MICROSECOND);
        task.has_time = task.time != CIVIL_NEVER;
    } else {
        task.period = nanos_from_seconds((double)recurrence.period / CIVIL_MICROS);
        task.due = nanos_from_seconds((double)write->due / CIVIL_MICROS);
        task.has_due = true;
    }
    push_row(L, &task, INT64_MAX, 0, 1);
    lua_pushfstring(L, "it is a job for \"%s\" in \"%s\"", write->handler, queue);
    lua_setfield(L, -2, "reason");
}

static void note_request(lua_State *L, const char *queue, const struct request *request) {
    push_registry_table(L, &STORED, NULL);
    for (size_t i = 0; i < request->count; i++) {
        const struct write *write = &request->writes[i];
        if (!write->key || (write->kind != WRITE_DECLARE && write->kind != WRITE_CANCEL)) continue;
        lua_pushfstring(L, "%s\n%s", queue, write->key);
        if (write->kind == WRITE_DECLARE)
            push_stored_row(L, queue, write);
        else
            lua_pushnil(L);
        lua_rawset(L, -3);
    }
    lua_pop(L, 1);
}

/* Called at the first wait, before the script's <close> variables can cancel anything. */
static void report(lua_State *L, struct state *root, bool live) {
    for (struct scheduler *each = root->host->schedulers; each; each = each->next)
        dispatch_dry_run(L, root, each, live);
    layout_load(L, REPORT, sizeof REPORT, "=sched.report");
    lua_newtable(L);
    lua_Integer rows = 0;
    FOR_EACH_JOB(job, root->job_table) {
        if (job->outcome != OUTCOME_NONE) continue;
        push_job_row(L, job);
        lua_rawseti(L, -2, ++rows);
    }
    push_registry_table(L, &STORED, NULL);
    for (lua_pushnil(L); lua_next(L, -2);) lua_rawseti(L, -4, ++rows);
    lua_pop(L, 1);
    lua_call(L, 1, 1);
    fwrite(lua_tostring(L, -1), 1, lua_rawlen(L, -1), stdout);
    lua_pop(L, 1);
}

static int check(lua_State *L) {
    static const struct dry_run DRY_RUN = {report, note_request};
    const struct invocation *invocation = lua_touserdata(L, 1);
    struct host *host = load_host(L, invocation, NULL);
    host->dry_run = &DRY_RUN;
    load_and_call(L, host, invocation);
    if (!host->dry_run_done) report(L, host->root, false);
    return 0;
}

enum exit_status check_command(struct invocation *invocation) {
    return load_in_new_state(check, invocation, NULL);
}

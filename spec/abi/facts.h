/* What a program that was compiled against 0.2.0 relies on, as the headers in use have it. */
#ifndef SPEC_ABI_FACTS_H
#define SPEC_ABI_FACTS_H

#include "lsched_lua.h"

struct fact {
    const char *name;
    long values[2];
};

// clang-format off
#define TYPE(type) {#type, {sizeof(struct type), _Alignof(struct type)}}
#define FIELD(type, field) \
    {#type "." #field, {offsetof(struct type, field), sizeof(__typeof__(((struct type *)0)->field))}}
#define VALUE(name) {#name, {name}}

static const struct fact FACTS[] = {
    TYPE(lsched_config), FIELD(lsched_config, workers), FIELD(lsched_config, keep_alive),
    FIELD(lsched_config, max_pending), FIELD(lsched_config, delayed_after_shutdown),
    FIELD(lsched_config, periodic_after_shutdown), FIELD(lsched_config, precise),
    FIELD(lsched_config, virtual_clock), FIELD(lsched_config, context),
    FIELD(lsched_config, on_worker_start), FIELD(lsched_config, on_worker_stop),
    FIELD(lsched_config, on_home_event),

    TYPE(lsched_run), FIELD(lsched_run, pool), FIELD(lsched_run, id), FIELD(lsched_run, due),
    FIELD(lsched_run, started), FIELD(lsched_run, place), FIELD(lsched_run, resumed),
    FIELD(lsched_run, triggered), FIELD(lsched_run, last), FIELD(lsched_run, outcome),
    FIELD(lsched_run, resume_at),

    TYPE(lsched_task), FIELD(lsched_task, fn), FIELD(lsched_task, data),
    FIELD(lsched_task, release), FIELD(lsched_task, kind), FIELD(lsched_task, delay),
    FIELD(lsched_task, period), FIELD(lsched_task, missed), FIELD(lsched_task, jitter),
    FIELD(lsched_task, place), FIELD(lsched_task, chore), FIELD(lsched_task, not_before),

    TYPE(lsched_stats), FIELD(lsched_stats, pending), FIELD(lsched_stats, active),
    FIELD(lsched_stats, completed), FIELD(lsched_stats, failed), FIELD(lsched_stats, cancelled),
    FIELD(lsched_stats, rejected), FIELD(lsched_stats, workers),
    FIELD(lsched_stats, largest_workers), FIELD(lsched_stats, late_p50),
    FIELD(lsched_stats, late_p90), FIELD(lsched_stats, late_p99), FIELD(lsched_stats, late_max),
    FIELD(lsched_stats, busy_workers),

    TYPE(lsched_lua_config), FIELD(lsched_lua_config, workers),
    FIELD(lsched_lua_config, omitted_libraries), FIELD(lsched_lua_config, functions),
    FIELD(lsched_lua_config, home_functions), FIELD(lsched_lua_config, context),
    FIELD(lsched_lua_config, log), FIELD(lsched_lua_config, interrupt_signal),

    VALUE(LSCHED_OK), VALUE(LSCHED_INVALID), VALUE(LSCHED_NO_MEMORY), VALUE(LSCHED_NO_THREAD),
    VALUE(LSCHED_FULL), VALUE(LSCHED_SHUT_DOWN), VALUE(LSCHED_ENDED), VALUE(LSCHED_ANY),
    VALUE(LSCHED_HOME), VALUE(LSCHED_HELD), VALUE(LSCHED_COMPLETED), VALUE(LSCHED_FAILED),
    VALUE(LSCHED_RETRY), VALUE(LSCHED_SUSPENDED), VALUE(LSCHED_DEFERRED), VALUE(LSCHED_ONCE),
    VALUE(LSCHED_FIXED_RATE), VALUE(LSCHED_FIXED_DELAY), VALUE(LSCHED_MISSED_ALL),
    VALUE(LSCHED_MISSED_ONCE), VALUE(LSCHED_MISSED_SKIP), VALUE(LSCHED_RUNNING),
    VALUE(LSCHED_SHUTDOWN), VALUE(LSCHED_TERMINATED), VALUE(LSCHED_LUA_COROUTINE),
    VALUE(LSCHED_LUA_DEBUG), VALUE(LSCHED_LUA_IO), VALUE(LSCHED_LUA_MATH), VALUE(LSCHED_LUA_OS),
    VALUE(LSCHED_LUA_PACKAGE), VALUE(LSCHED_LUA_STRING), VALUE(LSCHED_LUA_TABLE),
    VALUE(LSCHED_LUA_UTF8), VALUE(LSCHED_LOG_DEBUG), VALUE(LSCHED_LOG_INFO),
    VALUE(LSCHED_LOG_WARNING), VALUE(LSCHED_LOG_ERROR), VALUE(LSCHED_SCRIPT_OK),
    VALUE(LSCHED_SCRIPT_FAILED), VALUE(LSCHED_SCRIPT_STUCK),
};
// clang-format on

/* FACTS, by today's headers. */
const struct fact *todays_facts(void);

#endif

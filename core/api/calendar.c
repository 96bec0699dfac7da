/* C tasks that follow the wall clock. */
#include "core/api/error.h"
#include "core/api/pool_calendar.h"
#include "core/calendar/calendar_trigger.h"
#include "core/calendar/wall_clock.h"
#include "core/pool/callback.h"
#include "core/pool/pool.h"

#include <stdio.h>
#include <string.h>

static enum lsched_status schedule(lsched *pool, struct lsched_task task,
                                   struct calendar_config *config, lsched_id *id) {
    if (task.kind || task.delay || task.period || task.missed || task.not_before)
        return error_explain(LSCHED_INVALID,
                             "the calendar says when the task runs: leave its kind, "
                             "delay, period, missed and not_before zero");
    if (config->missed > LSCHED_MISSED_SKIP || task.jitter < 0) return error_note(LSCHED_INVALID);
    enum lsched_status status = pool_calendar_watch_clock(pool);
    if (status != LSCHED_OK) return status;

    config->jitter = task.jitter;
    task.kind = config->schedule.expression ? LSCHED_RECURRING : LSCHED_ONCE;
    task.jitter = 0;
    struct trigger *trigger = calendar_trigger_new(pool, config);
    return error_note(trigger ? callback_schedule(pool, &task, trigger, id) : LSCHED_NO_MEMORY);
}

/* Warns of a doubtful expression, on the only log that a C program has. */
static bool accepts(enum schedule_verdict verdict, const char *problem) {
    if (verdict == SCHEDULE_DOUBTFUL) fprintf(stderr, "sched: warning: %s\n", problem);
    return verdict != SCHEDULE_REFUSED;
}

enum lsched_status lsched_schedule_cron(lsched *pool, const char *expression, const char *zone,
                                        enum lsched_missed missed, const struct lsched_task *task,
                                        lsched_id *id) {
    if (!expression || !task)
        return error_explain(LSCHED_INVALID, "the expression or the task is NULL");
    struct calendar calendar;
    enum lsched_status status = pool_calendar_load(pool, &calendar);
    if (status != LSCHED_OK) return status;

    struct calendar_config config = {.schedule.expression = expression, .missed = missed};
    struct cron_schedule *cron = &config.schedule;
    epoch_seconds now = floor_divide(wall_clock_read(pool).time, CIVIL_MICROS);
    char problem[CALENDAR_PROBLEM_SIZE];
    if ((zone && !(cron->zone = calendar_find_zone(calendar, zone, strlen(zone), problem))) ||
        !accepts(cron_schedule_read(cron, strlen(expression), calendar, problem), problem) ||
        !accepts(cron_schedule_check_fires(cron, now, problem), problem))
        return error_explain(LSCHED_INVALID, "%s", problem);
    return schedule(pool, *task, &config, id);
}

enum lsched_status lsched_schedule_at(lsched *pool, lsched_nanos time, enum lsched_missed missed,
                                      const struct lsched_task *task, lsched_id *id) {
    if (!task) return error_note(LSCHED_INVALID);
    /* Rounded up, so that it does not start early. */
    struct calendar_config config = {
        .time = time / LSCHED_MICROSECOND + (time % LSCHED_MICROSECOND > 0), .missed = missed};
    return schedule(pool, *task, &config, id);
}

lsched_id lsched_cron(lsched *pool, const char *expression, const char *zone, lsched_fn *fn,
                      void *data) {
    lsched_id id = 0;
    lsched_schedule_cron(pool, expression, zone, LSCHED_MISSED_ONCE,
                         &(struct lsched_task){fn, .data = data}, &id);
    return id;
}

lsched_id lsched_at(lsched *pool, lsched_nanos time, lsched_fn *fn, void *data) {
    lsched_id id = 0;
    lsched_schedule_at(pool, time, LSCHED_MISSED_ONCE, &(struct lsched_task){fn, .data = data},
                       &id);
    return id;
}

lsched_nanos lsched_time(lsched *pool) {
    if (!pool->virtual_clock) return nanos_read(CLOCK_REALTIME);
    return nanos_after(pool->virtual_origin * LSCHED_MICROSECOND, pool_now(pool));
}

enum lsched_status lsched_set_time(lsched *pool, lsched_nanos time) {
    if (!pool->virtual_clock)
        return error_explain(LSCHED_INVALID,
                             "only a scheduler with virtual_clock can set its time");
    if (time < 0) return error_explain(LSCHED_INVALID, "the time is before 1970");
    wall_clock_set_virtual(pool, time / LSCHED_MICROSECOND);
    return LSCHED_OK;
}

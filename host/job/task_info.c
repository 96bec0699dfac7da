#include "host/job/task_info.h"

#include "host/base/fields.h"
#include "host/job/scheduler.h"

const char *task_state_name(const struct job *job) {
    bool ended = job->ended;
    enum outcome outcome = job->outcome;
    if (outcome == OUTCOME_CANCELLED) return "cancelled";
    if (ended) return outcome == OUTCOME_DONE ? "done" : "failed";
    if (job->running_in) return "running";
    return job->pauses > 0 ? "paused" : "pending";
}

const char *task_kind_name(enum lsched_kind kind) {
    static const char *const KINDS[] = {"after", "every_rate", "every_delay", "cron"};
    return KINDS[kind];
}

struct task_info task_info_of(struct job *job) {
    static const char *const PLACEMENTS[] = {"home", "any", "pinned", "undecided"};
    uint8_t placement = job_placement(job);
    struct trigger_description trigger = trigger_describe(job->extra->trigger);
    struct task_info task = {.name = job->name->bytes,
                             .name_length = job->name->length,
                             .kind = trigger.kind ? trigger.kind : task_kind_name(job->kind),
                             .state = task_state_name(job),
                             .placement = PLACEMENTS[placement],
                             .period = job->extra->period,
                             .calendar = trigger.calendar,
                             .runs = job->runs,
                             .failures = job->extra->failures,
                             .missed = job->extra->missed,
                             .attempt = job_attempt(job),
                             .due = trigger.next_due,
                             .time = trigger.next_time};
    job_copy_reason(job, placement, task.reason);
    if (job->outcome != OUTCOME_NONE) return task;
    task.has_time = trigger.has_next;
    /* During a run, only the trigger knows. */
    task.has_due = lsched_due(job->scheduler->pool, job->id, &task.due) || trigger.has_next;
    return task;
}

const char *task_info_zone(const struct task_info *task) {
    const struct cron_schedule *calendar = task->calendar;
    return calendar && calendar->zone ? calendar->module->zone_name(calendar->zone) : NULL;
}

void task_info_push(lua_State *L, const struct task_info *task) {
    lua_createtable(L, 0, 12);
    set_bytes(L, "name", task->name, task->name_length);
    set_text(L, "kind", task->kind);
    set_text(L, "state", task->state);
    set_text(L, "placement", task->placement);
    if (task->reason[0]) set_text(L, "reason", task->reason);
    set_integer(L, "runs", (int64_t)task->runs);
    set_integer(L, "failures", (int64_t)task->failures);
    set_integer(L, "missed", (int64_t)task->missed);
    set_integer(L, "attempt", task->attempt);
    if (task->period) set_duration(L, "period", task->period);
    if (task->has_due) set_duration(L, "due", task->due);
    if (task->has_time) set_time(L, "time", task->time);
    if (!task->calendar) return;
    set_text(L, "expression", task->calendar->expression);
    set_text(L, "tz", task_info_zone(task));
}

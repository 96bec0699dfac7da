#include "host/command/history/stored_progress.h"

#include "core/calendar/calendar_trigger.h"
#include "core/calendar/wall_clock.h"
#include "core/pool/missed.h"
#include "core/pool/task_forecast.h"
#include "host/job/task_info.h"
#include "host/reload/task_match.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Further back than this, sums of instants could overflow. */
#define LONGEST_ABSENCE (CIVIL_MICROS * CIVIL_DAY * 365 * 100)

/* A delay is not among the words, as only the key has it. */
static const char DELAYED[] = "after";

char *stored_schedule_new(const struct job *job) {
    struct trigger_description trigger = trigger_describe(job->extra->trigger);
    const struct cron_schedule *calendar = trigger.calendar;
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out) return NULL;
    fputs(trigger.kind ? trigger.kind : task_kind_name(job->kind), out);
    if (calendar && calendar->expression)
        fprintf(out, " %s %s", calendar->module->zone_name(calendar->zone), calendar->expression);
    else if (calendar)
        fprintf(out, " %" PRId64, calendar_trigger_time(job->extra->trigger));
    else if (job->extra->period)
        fprintf(out, " %" PRId64 "ns", job->extra->period);
    if (job->extra->times) fprintf(out, ", %" PRIu64 " times", job->extra->times);
    if (fclose(out) == 0) return text;
    free(text);
    return NULL;
}

static bool is_on_calendar(const struct job *job) {
    return job->extra->trigger && job->extra->trigger->type->save;
}

/* ---- Storing ---- */

static epoch_micros time_of(struct moment moment, lsched_nanos instant) {
    return instant == LSCHED_NEVER ? CIVIL_NEVER : moment.origin + instant / LSCHED_MICROSECOND;
}

static void store_turn(struct task_record *record, const struct job *job, const struct turn *turn,
                       struct moment moment) {
    record->due = record->not_before = 0;
    if (is_on_calendar(job)) {
        struct calendar_progress at;
        memcpy(&at, &turn->progress, sizeof at);
        lsched_nanos override = at.retry_at != CALENDAR_UNSET ? at.retry_at : at.moved_to;
        record->due = at.slot;
        record->jitter_seed = (int64_t)at.salt;
        if (override != CALENDAR_UNSET) record->not_before = time_of(moment, override);
    } else if (!job->extra->trigger) {
        record->due = time_of(moment, turn->slot);
        if (turn->start != turn->slot) record->not_before = time_of(moment, turn->start);
    }
}

/* What completion_end_run would do after a failure, but with no backoff. A one-shot is not given
 * up, since it has no next time. */
static void fail_run(struct task_record *record, const struct job *job, struct lsched_run *run,
                     uint32_t attempt, lsched_nanos now) {
    bool retries = job->options && attempt < job->options->retry.attempts;
    bool once = job->kind == LSCHED_ONCE;
    record->attempt = retries ? attempt + 1 : once ? attempt : 1;
    record->times += retries && record->times;
    run->outcome = retries || once ? LSCHED_RETRY : LSCHED_FAILED;
    run->resume_at = now;
    run->last = record->counts.runs == record->times;
}

static bool was_broken_off(const struct run_event *event) {
    const struct job *job = event->job;
    return (event->outcome == RUN_INTERRUPTED && job->outcome == OUTCOME_CANCELLED) ||
           (job->kind == LSCHED_ONCE && job->extra->cut_short);
}

void stored_progress_update(struct task_record *record, const struct job *job,
                            const struct run_event *event) {
    lsched *pool = job->scheduler->pool;
    struct moment moment = wall_clock_read(pool);
    record->updated = moment.time;
    record->paused = job->pauses > 0;

    struct task_record next = *record;
    struct lsched_run run = event ? *event->run : (struct lsched_run){0};
    next.counts.runs = (int64_t)job->runs;
    next.counts.failures = (int64_t)job->extra->failures;
    next.attempt = job_attempt(job);
    if (event) next.times = (int64_t)job->extra->times;
    bool has_begun = event && !event->attempt; /* only the event of a run's end has one */
    if (has_begun) {
        next.counts.runs++;
        next.counts.failures++;
        fail_run(&next, job, &run, job_attempt(job), moment.now);
    } else if (event && was_broken_off(event)) {
        fail_run(&next, job, &run, event->attempt, moment.now);
    }

    struct turn turn;
    uint64_t missed = job->extra->missed;
    if (!task_forecast(pool, job->id, event ? &run : NULL, &turn, &missed)) return;
    next.counts.missed = (int64_t)missed;
    store_turn(&next, job, &turn, moment);
    bool retries = run.outcome == LSCHED_RETRY;
    if (retries) next.not_before = time_of(moment, run.resume_at);
    next.state = run.last && !retries ? TASK_RECORD_FINISHED : TASK_RECORD_PENDING;
    *record = next;
}

/* ---- Restoring ---- */

/* It is negative for a time before the machine started. */
static lsched_nanos instant_of(struct moment moment, epoch_micros time) {
    if (time > moment.time) return wall_clock_deadline(moment, time);
    if (time < moment.time - LONGEST_ABSENCE) time = moment.time - LONGEST_ABSENCE;
    return (time - moment.origin) * LSCHED_MICROSECOND;
}

/* The trigger applies `missed` when the task falls due. */
static struct turn calendar_turn(const struct task_record *record, struct moment moment) {
    struct calendar_progress at = {.salt = (uint64_t)record->jitter_seed,
                                   .slot = record->due,
                                   .served = record->updated,
                                   .retry_at = CALENDAR_UNSET,
                                   .moved_to = CALENDAR_UNSET};
    if (record->not_before)
        *(record->attempt > 1 ? &at.retry_at : &at.moved_to) =
            wall_clock_deadline(moment, record->not_before);
    struct turn turn = {0};
    memcpy(&turn.progress, &at, sizeof at);
    return turn;
}

static struct turn interval_turn(const struct task_record *record, const struct job *job,
                                 struct moment moment, uint64_t *missed) {
    /* If the clock is behind the record, no time has passed, and the wait is no longer. */
    if (record->updated > moment.time && record->updated < CIVIL_LAST * CIVIL_MICROS) {
        moment.origin += record->updated - moment.time;
        moment.time = record->updated;
    }
    struct turn turn = {instant_of(moment, record->due),
                        .start = wall_clock_deadline(moment, record->not_before ? record->not_before
                                                                                : record->due)};
    struct slots slots = {job->extra->missed_while_down, LSCHED_SECOND,
                          .period = job->extra->period};
    if (job->kind != LSCHED_FIXED_RATE || slots.policy == LSCHED_MISSED_ALL || record->paused ||
        turn.start > moment.now || turn.slot > moment.now)
        return turn;
    bool skips = record->attempt == 1 && missed_skips(&slots, turn.slot, moment.now);
    turn.slot = slots_pass(&slots, turn.slot, moment.now, missed);
    if (skips) return (struct turn){turn.slot, .start = turn.slot};
    --*missed;
    return (struct turn){turn.slot - slots.period, .start = turn.start};
}

/* As a crontab's @reboot is written. */
static bool is_for_each_start(const struct job *job) {
    return job->extra->period == LSCHED_NEVER && job->extra->times == 1;
}

/* A schedule is the same if its words are, or its hash, which knows other ways to write it. */
static struct task_key key_of(const struct task_record *record, const struct job *job,
                              struct task_key key, const char *schedule) {
    bool delayed = strcmp(record->schedule, DELAYED) == 0;
    bool same = record->schedule_hash == key.schedule ||
                (!delayed && strcmp(record->schedule, schedule) == 0);
    bool removed = record->state == TASK_RECORD_REMOVED;
    if (same && !removed && !is_for_each_start(job)) return key;
    key.schedule = ~key.schedule >> TRAIT_BITS << TRAIT_BITS;
    if (delayed && !removed) key.schedule |= TRAIT_DELAYED;
    return key;
}

struct transfer stored_progress_transfer(const struct task_record *record, struct job *job,
                                         struct task_key key, const char *schedule,
                                         uint64_t *missed) {
    bool finished = record->state == TASK_RECORD_FINISHED;
    struct transfer transfer = {key_of(record, job, key, schedule),
                                .state = finished ? TRANSFER_ENDED : TRANSFER_STOPPED};
    task_pair(&transfer, MATCH_NAME, key, job);
    *missed = 0;
    transfer.progress.paused = record->paused && !finished;
    if (finished || transfer.retimed) return transfer;

    struct moment moment = wall_clock_read(job->scheduler->pool);
    struct progress *progress = &transfer.progress;
    if (is_on_calendar(job))
        progress->turn = calendar_turn(record, moment);
    else if (!job->extra->trigger)
        progress->turn = interval_turn(record, job, moment, missed);
    progress->runs = (uint64_t)record->counts.runs;
    progress->failures = (uint64_t)record->counts.failures;
    progress->missed = (uint64_t)record->counts.missed + *missed;
    progress->times = (uint64_t)record->times;
    progress->attempt = record->attempt > 1 ? (uint32_t)record->attempt : 1;
    return transfer;
}

#include "core/calendar/calendar_trigger.h"

#include "core/base/hash.h"
#include "core/base/nanos.h"
#include "core/calendar/wall_clock.h"
#include "core/pool/timing.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* A clock that is set back to within this of the last run repeats nothing. Further back, it is
 * taken to have been wrong, and waiting for it to catch up would silence the job. */
#define SMALL_STEP (CIVIL_HOUR * CIVIL_MICROS)
#define NOTHING_SERVED INT64_MIN
enum { UNSET = CALENDAR_UNSET };

struct calendar_trigger {
    struct trigger base;
    struct calendar_config config;
    struct slots slots;
    uint64_t schedule_hash;
    pthread_mutex_t lock; /* guards the rest, and is held while the deadline is set */
    struct calendar_progress at;
    struct moment moment; /* when it was locked */
    bool running;
    char expression[];
};

/* The clock is read under the lock, so that an older reading cannot undo a newer one. */
static struct calendar_trigger *lock(struct trigger *trigger) {
    struct calendar_trigger *self = (struct calendar_trigger *)trigger;
    pthread_mutex_lock(&self->lock);
    self->moment = wall_clock_read(trigger->pool);
    return self;
}

static void unlock(struct calendar_trigger *self) {
    pthread_mutex_unlock(&self->lock);
}

/* ---- Deadlines ---- */

static bool repeats(const struct calendar_trigger *self) {
    return self->config.schedule.expression != NULL;
}

static epoch_micros next_start(const struct calendar_trigger *self) {
    epoch_micros slot = self->at.slot;
    if (slot == CIVIL_NEVER) return slot;
    uint64_t salt = self->at.salt ^ (uint64_t)slot;
    return slot + timing_jittered(0, self->config.jitter, salt) / LSCHED_MICROSECOND;
}

static lsched_nanos override_due(const struct calendar_trigger *self) {
    return self->at.retry_at != UNSET ? self->at.retry_at : self->at.moved_to;
}

/* Its last year has no more times. */
static bool is_exhausted(const struct calendar_trigger *self) {
    return repeats(self) && self->at.slot == CIVIL_NEVER && override_due(self) == UNSET;
}

/* One that is exhausted falls due at once, to be ended. */
static lsched_nanos deadline(const struct calendar_trigger *self) {
    if (is_exhausted(self)) return self->moment.now;
    lsched_nanos override = override_due(self);
    return override != UNSET ? override : wall_clock_deadline(self->moment, next_start(self));
}

/* If the clock was set back, there may be an earlier slot. */
static void rewind_slot(struct calendar_trigger *self) {
    struct calendar_progress *at = &self->at;
    epoch_micros time = self->moment.time;
    if (at->served > time + SMALL_STEP) at->served = NOTHING_SERVED;
    if (repeats(self) && at->slot > time)
        at->slot = slots_next(&self->slots, at->served > time ? at->served : time);
}

static void plan(struct calendar_trigger *self) {
    rewind_slot(self);
    self->at.origin = self->moment.origin;
    trigger_set_due(&self->base, deadline(self));
}

/* ---- Runs ---- */

static void catch_up(struct calendar_trigger *self, epoch_micros started) {
    uint64_t missed = 0;
    self->at.slot =
        missed_catch_up(&self->slots, self->at.slot, started, self->moment.time, &missed);
    trigger_count_missed(&self->base, missed);
}

static enum trigger_verdict begin_override(struct calendar_trigger *self, bool run_now) {
    struct calendar_progress *at = &self->at;
    if (at->retry_at != UNSET) {
        if (at->retry_at > self->moment.now && !run_now) return TRIGGER_WAIT;
        at->retry_at = UNSET;
        return TRIGGER_RUN;
    }
    if (at->moved_to > self->moment.now) return TRIGGER_WAIT;
    at->moved_to = UNSET;
    at->served = self->moment.time;
    at->slot = slots_pass(&self->slots, at->slot, at->served, NULL);
    return TRIGGER_RUN;
}

static enum trigger_verdict begin_by_calendar(struct calendar_trigger *self) {
    struct calendar_progress *at = &self->at;
    epoch_micros time = self->moment.time;
    if (is_exhausted(self)) return TRIGGER_SPENT;
    if (missed_skips(&self->slots, at->slot, time)) {
        catch_up(self, time);
        if (!repeats(self)) return TRIGGER_EXPIRED;
    }
    if (next_start(self) > time) return TRIGGER_WAIT;
    at->served = at->slot;
    at->slot = slots_next(&self->slots, at->slot);
    catch_up(self, time);
    if (at->slot > time) at->served = time;
    return TRIGGER_RUN;
}

static enum trigger_verdict begin(struct trigger *trigger, const struct lsched_run *run) {
    struct calendar_trigger *self = lock(trigger);
    enum trigger_verdict verdict = override_due(self) != UNSET
                                       ? begin_override(self, run->triggered)
                                       : begin_by_calendar(self);
    if (run->triggered) verdict = TRIGGER_RUN;
    self->running = verdict == TRIGGER_RUN;
    if (verdict == TRIGGER_WAIT) plan(self);
    unlock(self);
    return verdict;
}

static void end(struct trigger *trigger, struct lsched_run *run, const char *error, size_t length) {
    (void)error, (void)length;
    struct calendar_trigger *self = lock(trigger);
    self->running = false;
    if (run->outcome == LSCHED_RETRY) self->at.retry_at = run->resume_at;
    if (repeats(self)) catch_up(self, NOTHING_SERVED);
    run->last = is_exhausted(self);
    plan(self);
    unlock(self);
}

/* ---- Changes from outside ---- */

static void change(struct trigger *trigger, enum trigger_change change, lsched_nanos instant) {
    struct calendar_trigger *self = lock(trigger);
    struct calendar_progress *at = &self->at;
    if (change == TRIGGER_RESCHEDULED)
        *(at->retry_at != UNSET ? &at->retry_at : &at->moved_to) = instant;
    if (change == TRIGGER_RESUMED && !self->running && repeats(self)) {
        if (at->moved_to < self->moment.now) at->moved_to = UNSET;
        if (next_start(self) < self->moment.time)
            at->slot = slots_next(&self->slots, self->moment.time - 1);
    }
    if (!self->running && (change != TRIGGER_CLOCK_SET || at->origin != self->moment.origin))
        plan(self);
    unlock(self);
}

static void save(struct trigger *trigger, struct trigger_progress *progress) {
    struct calendar_trigger *self = lock(trigger);
    memcpy(progress, &self->at, sizeof *progress);
    unlock(self);
}

static void restore(struct trigger *trigger, const struct trigger_progress *progress) {
    struct calendar_trigger *self = lock(trigger);
    memcpy(&self->at, progress, sizeof *progress);
    plan(self);
    unlock(self);
}

/* ---- Describing, creating and destroying ---- */

static uint64_t hash_schedule(const struct calendar_config *config) {
    const struct cron_schedule *schedule = &config->schedule;
    if (!schedule->expression) return hash_pair((uint64_t)config->time, 0);
    const char *zone = schedule->module->zone_name(schedule->zone);
    /* cron_parse zeroes the padding. */
    return hash_pair(hash_bytes(zone, strlen(zone)),
                     hash_bytes((const char *)&schedule->cron, offsetof(struct cron, zone_at)));
}

static void describe(struct trigger *trigger, struct trigger_description *description) {
    struct calendar_trigger *self = lock(trigger);
    lsched_nanos override = override_due(self);
    epoch_micros time =
        override == UNSET ? next_start(self) : self->moment.origin + override / LSCHED_MICROSECOND;
    *description =
        (struct trigger_description){.kind = repeats(self) ? "cron" : "at",
                                     .calendar = &self->config.schedule,
                                     .schedule_hash = self->schedule_hash,
                                     .has_next = time != CIVIL_NEVER && override != LSCHED_NEVER,
                                     .next_time = time,
                                     .next_due = deadline(self)};
    unlock(self);
}

static void destroy(struct trigger *trigger) {
    pthread_mutex_destroy(&((struct calendar_trigger *)trigger)->lock);
    free(trigger);
}

struct trigger *calendar_trigger_new(lsched *pool, const struct calendar_config *config) {
    static const struct trigger_type TYPE = {begin,  end,  describe,          destroy,
                                             change, save, .restore = restore};
    const char *expression = config->schedule.expression;
    size_t size = expression ? strlen(expression) + 1 : 0;
    struct calendar_trigger *self = calloc(1, sizeof *self + size);
    if (!self) return NULL;
    self->base = (struct trigger){&TYPE, 1, .pool = pool};
    self->config = *config;
    if (expression) self->config.schedule.expression = memcpy(self->expression, expression, size);
    self->schedule_hash = hash_schedule(config);
    self->slots = cron_schedule_slots(&self->config.schedule, config->missed,
                                      config->jitter / LSCHED_MICROSECOND);
    pthread_mutex_init(&self->lock, NULL);
    struct moment moment = wall_clock_read(pool);
    self->at = (struct calendar_progress){.salt = (uintptr_t)self ^ (uint64_t)moment.origin,
                                          .slot = expression ? slots_next(&self->slots, moment.time)
                                                             : config->time,
                                          .served = NOTHING_SERVED,
                                          .origin = moment.origin,
                                          .retry_at = UNSET,
                                          .moved_to = UNSET};
    return &self->base;
}

epoch_micros calendar_trigger_time(const struct trigger *trigger) {
    return ((const struct calendar_trigger *)trigger)->config.time;
}

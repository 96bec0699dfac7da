#include "calendar/appointment.h"

#include "calendar/wall.h"
#include "nanos.h"
#include "runtime/scheduler.h"
#include "timing.h"

#include <stdlib.h>
#include <string.h>

/* A clock that is set back to within this of the last run repeats nothing. Further back, it is
 * taken to have been wrong, and waiting for it to catch up would silence the job. */
#define SMALL_STEP (CIVIL_HOUR * CIVIL_MICROS)

/* With missed = "skip", a run may still start this late. */
#define STILL_ON_TIME (60 * CIVIL_MICROS)

#define NOTHING_SERVED INT64_MIN
enum { UNSET = -1 };

/* ---- The calendar's times ---- */

static epoch_micros slot_after(const struct appointment *appointment, epoch_micros time) {
    const struct terms *terms = &appointment->terms;
    epoch_seconds after = floor_divide(time, CIVIL_MICROS);
    if (!terms->repeats || after > CIVIL_LAST) return CIVIL_NEVER;
    epoch_seconds next = terms->module->cron_next(&terms->cron, terms->zone, after);
    return next == CIVIL_NEVER ? CIVIL_NEVER : next * CIVIL_MICROS;
}

static epoch_micros start_of(const struct appointment *appointment, epoch_micros slot) {
    if (slot == CIVIL_NEVER) return slot;
    uint64_t salt = appointment->salt ^ (uint64_t)slot;
    return slot + timing_jittered(0, appointment->terms.jitter, salt) / LSCHED_MICROSECOND;
}

static epoch_micros next_start(const struct appointment *appointment) {
    return start_of(appointment, appointment->slot);
}

static void skip_past_slots(struct appointment *appointment, epoch_micros time) {
    if (appointment->terms.repeats && next_start(appointment) < time)
        appointment->slot = slot_after(appointment, time - 1);
}

/* If the clock was set back, there may be an earlier slot. */
static void look_back(struct appointment *appointment, epoch_micros time) {
    if (appointment->served > time + SMALL_STEP) appointment->served = NOTHING_SERVED;
    if (!appointment->terms.repeats || appointment->slot <= time) return;
    appointment->slot =
        slot_after(appointment, appointment->served > time ? appointment->served : time);
}

/* ---- Deadlines ---- */

static lsched_nanos fixed_deadline(const struct appointment *appointment) {
    return appointment->retry_at != UNSET ? appointment->retry_at : appointment->moved_to;
}

/* Its last year has no more times. */
static bool is_spent(const struct appointment *appointment) {
    return appointment->terms.repeats && appointment->slot == CIVIL_NEVER &&
           fixed_deadline(appointment) == UNSET;
}

/* One that is spent falls due at once, to be ended. */
static lsched_nanos deadline(const struct appointment *appointment, struct moment moment) {
    if (is_spent(appointment)) return moment.now;
    lsched_nanos fixed = fixed_deadline(appointment);
    return fixed != UNSET ? fixed : wall_deadline(moment, next_start(appointment));
}

static void plan(struct job *job, struct moment moment) {
    struct appointment *appointment = appointment_of(job);
    look_back(appointment, moment.time);
    appointment->origin = moment.origin;
    lsched_reschedule_at(job->scheduler->pool, job->id, deadline(appointment, moment));
}

/* The clock is read under the lock, so that an older reading cannot undo a newer one. */
static struct appointment *lock(struct job *job, struct moment *moment) {
    struct appointment *appointment = appointment_of(job);
    pthread_mutex_lock(&appointment->lock);
    *moment = wall_read(job->scheduler);
    return appointment;
}

static void unlock(struct appointment *appointment) {
    pthread_mutex_unlock(&appointment->lock);
}

bool appointment_make(lua_State *L, struct job *job, const struct terms *terms, lsched_nanos *due) {
    struct appointment *appointment = job->policy->appointment = allocate(L, sizeof *appointment);
    struct moment moment = wall_read(job->scheduler);
    *appointment = (struct appointment){.terms = *terms,
                                        .salt = (uintptr_t)appointment ^ (uint64_t)moment.origin,
                                        .served = NOTHING_SERVED,
                                        .origin = moment.origin,
                                        .retry_at = UNSET,
                                        .moved_to = UNSET};
    pthread_mutex_init(&appointment->lock, NULL);
    appointment->slot = terms->repeats ? slot_after(appointment, moment.time) : terms->time;
    *due = deadline(appointment, moment);
    return appointment->slot != CIVIL_NEVER;
}

void appointment_free(struct appointment *appointment) {
    if (!appointment) return;
    text_release(appointment->expression);
    pthread_mutex_destroy(&appointment->lock);
    free(appointment);
}

void appointment_waive(struct job *job) {
    appointment_of(job)->moved_to = 0;
}

/* ---- Runs ---- */

enum verdict { VERDICT_RUN, VERDICT_WAIT, VERDICT_GIVE_UP, VERDICT_END };

static bool is_missed(const struct appointment *appointment, epoch_micros time) {
    return next_start(appointment) < time - STILL_ON_TIME ||
           start_of(appointment, slot_after(appointment, appointment->slot)) <= time;
}

/* Unless every run is to be made up, one stands for all that are due at its start. */
static void serve_slot(struct appointment *appointment, epoch_micros time) {
    appointment->served = appointment->terms.missed == LSCHED_MISSED_ALL ? appointment->slot : time;
    appointment->slot = slot_after(appointment, appointment->served);
}

static enum verdict take_fixed_turn(struct appointment *appointment, struct moment moment,
                                    bool triggered) {
    if (appointment->retry_at != UNSET) {
        if (appointment->retry_at > moment.now && !triggered) return VERDICT_WAIT;
        appointment->retry_at = UNSET;
        return VERDICT_RUN;
    }
    if (appointment->moved_to > moment.now) return VERDICT_WAIT;
    appointment->moved_to = UNSET;
    appointment->served = moment.time;
    if (appointment->slot <= moment.time) appointment->slot = slot_after(appointment, moment.time);
    return VERDICT_RUN;
}

static enum verdict take_calendar_turn(struct appointment *appointment, epoch_micros time) {
    if (is_spent(appointment)) return VERDICT_END;
    if (appointment->terms.missed == LSCHED_MISSED_SKIP && is_missed(appointment, time)) {
        if (!appointment->terms.repeats) return VERDICT_GIVE_UP;
        skip_past_slots(appointment, time);
    }
    if (next_start(appointment) > time) return VERDICT_WAIT;
    serve_slot(appointment, time);
    return VERDICT_RUN;
}

bool appointment_begin_run(struct job *job, const struct lsched_run *run) {
    struct moment moment;
    struct appointment *appointment = lock(job, &moment);
    enum verdict verdict = fixed_deadline(appointment) != UNSET
                               ? take_fixed_turn(appointment, moment, run->triggered)
                               : take_calendar_turn(appointment, moment.time);
    if (run->triggered) verdict = VERDICT_RUN;
    appointment->running = verdict == VERDICT_RUN;
    if (verdict == VERDICT_WAIT) plan(job, moment);
    unlock(appointment);
    if (verdict == VERDICT_GIVE_UP) job_cancel(job, false);
    if (verdict == VERDICT_END && job_decide(job, OUTCOME_DONE)) lsched_cancel(run->pool, run->id);
    return verdict == VERDICT_RUN;
}

bool appointment_is_spent(struct job *job) {
    struct moment moment;
    struct appointment *appointment = lock(job, &moment);
    bool spent = is_spent(appointment);
    unlock(appointment);
    return spent;
}

void appointment_end_run(struct job *job, const struct lsched_run *run) {
    struct moment moment;
    struct appointment *appointment = lock(job, &moment);
    appointment->running = false;
    if (run->outcome == LSCHED_RETRY) appointment->retry_at = run->resume_at;
    if (appointment->terms.missed == LSCHED_MISSED_SKIP) skip_past_slots(appointment, moment.time);
    plan(job, moment);
    unlock(appointment);
}

/* ---- Steering ---- */

void appointment_notice_clock(struct job *job) {
    struct moment moment;
    struct appointment *appointment = lock(job, &moment);
    if (!appointment->running && appointment->origin != moment.origin) plan(job, moment);
    unlock(appointment);
}

void appointment_resume(struct job *job) {
    struct moment moment;
    struct appointment *appointment = lock(job, &moment);
    if (!appointment->running) {
        if (appointment->terms.repeats && appointment->moved_to < moment.now)
            appointment->moved_to = UNSET;
        skip_past_slots(appointment, moment.time);
        plan(job, moment);
    }
    unlock(appointment);
}

enum lsched_status appointment_move(struct job *job, lsched_nanos delay) {
    struct moment moment;
    struct appointment *appointment = lock(job, &moment);
    enum lsched_status status = lsched_reschedule(job->scheduler->pool, job->id, delay);
    lsched_nanos *moved =
        appointment->retry_at != UNSET ? &appointment->retry_at : &appointment->moved_to;
    if (status == LSCHED_OK) *moved = nanos_after(moment.now, delay);
    unlock(appointment);
    return status;
}

bool appointment_next(struct job *job, epoch_micros *time, lsched_nanos *due) {
    struct moment moment;
    struct appointment *appointment = lock(job, &moment);
    lsched_nanos fixed = fixed_deadline(appointment);
    *due = deadline(appointment, moment);
    *time = fixed == UNSET ? next_start(appointment) : moment.origin + fixed / LSCHED_MICROSECOND;
    unlock(appointment);
    return *time != CIVIL_NEVER && fixed != LSCHED_NEVER;
}

/* ---- Taking another's place ---- */

uint64_t appointment_hash(const struct appointment *appointment) {
    const struct terms *terms = &appointment->terms;
    const struct cron *cron = &terms->cron;
    if (!terms->repeats) return key_of_pair((uint64_t)terms->time, 0);
    const char *zone = terms->module->zone_name(terms->zone);
    const uint64_t parts[] = {key_of_bytes(zone, strlen(zone)),
                              key_of_bytes((const char *)cron->weekdays, CRON_WEEKS),
                              key_of_bytes((const char *)cron->years, sizeof cron->years),
                              cron->has_years,
                              cron->seconds,
                              cron->minutes,
                              cron->hours,
                              cron->days,
                              cron->months,
                              cron->last_weekdays,
                              cron->workday_near,
                              cron->last_day,
                              cron->last_workday,
                              cron->both_day_fields,
                              cron->fixed_time};
    return key_of_bytes((const char *)parts, sizeof parts);
}

struct bookmark appointment_bookmark(struct job *job) {
    struct appointment *appointment = appointment_of(job);
    pthread_mutex_lock(&appointment->lock);
    struct bookmark bookmark = {appointment->salt,   appointment->slot,     appointment->served,
                                appointment->origin, appointment->retry_at, appointment->moved_to};
    unlock(appointment);
    return bookmark;
}

void appointment_take_up(struct job *job, const struct bookmark *bookmark) {
    struct appointment *appointment = appointment_of(job);
    pthread_mutex_lock(&appointment->lock);
    appointment->salt = bookmark->salt;
    appointment->slot = bookmark->slot;
    appointment->served = bookmark->served;
    appointment->origin = bookmark->origin;
    appointment->retry_at = bookmark->retry_at;
    appointment->moved_to = bookmark->moved_to;
    unlock(appointment);
}

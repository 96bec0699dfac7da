/* What makes a job follow the wall clock.
 *
 * To the core, a cron job is a task with an endless fixed delay, and an `at` job is a one-shot.
 * Its deadline is set from here: when a run ends, when the clock is set, and if it falls due while
 * the wall clock says otherwise. Any thread that holds the job may call these. */
#ifndef HOST_APPOINTMENT_H
#define HOST_APPOINTMENT_H

#include "calendar/almanac.h"
#include "runtime/job.h"

/* What the user asked for. It never changes. */
struct terms {
    const struct calendar_module *module; /* these two are NULL for an `at` that needed no zone */
    struct zone *zone;
    bool repeats;
    struct cron cron;  /* if it repeats */
    epoch_micros time; /* if it does not */
    enum lsched_missed missed;
    lsched_nanos jitter;
};

struct appointment {
    struct terms terms;
    struct text *expression;
    uint64_t salt;

    /* Guards the rest, and is held while the core is told of a deadline. */
    pthread_mutex_t lock;
    epoch_micros slot;     /* the next time by the calendar, before jitter */
    epoch_micros served;   /* the times up to this one have had their run */
    epoch_micros origin;   /* of the wall clock, when the core was last told */
    lsched_nanos retry_at; /* these two go before the calendar, unless they are negative */
    lsched_nanos moved_to;
    bool running;
};

static inline struct appointment *appointment_of(const struct job *job) {
    return job->policy ? job->policy->appointment : NULL;
}

/* For a job that has a policy and is not scheduled yet. Finds its first deadline; false if the
 * calendar has no time for it. */
bool appointment_make(lua_State *L, struct job *job, const struct terms *terms, lsched_nanos *due);

/* Accepts NULL. */
void appointment_free(struct appointment *appointment);

/* For a job that is not scheduled yet: its first run may start at any time. */
void appointment_waive(struct job *job);

/* False if this is not the time for a run. The job then has a new deadline, or has ended. */
bool appointment_begin_run(struct job *job, const struct lsched_run *run);

/* Whether a cron job has come to the end of its years. */
bool appointment_is_spent(struct job *job);

/* After a run that is not the last. */
void appointment_end_run(struct job *job, const struct lsched_run *run);

/* Plans the job again if the wall clock has been set. */
void appointment_notice_clock(struct job *job);

/* After lsched_resume. */
void appointment_resume(struct job *job);

/* In place of lsched_reschedule. */
enum lsched_status appointment_move(struct job *job, lsched_nanos delay);

/* The next start, on both clocks. False if there is none. */
bool appointment_next(struct job *job, epoch_micros *time, lsched_nanos *due);

/* ---- For a job that takes the place of another ---- */

/* How far a job has got through its calendar. The fields are those of the appointment. */
struct bookmark {
    uint64_t salt;
    epoch_micros slot, served, origin;
    lsched_nanos retry_at, moved_to;
};

/* Equal for appointments that have the same times, however those were written. */
uint64_t appointment_hash(const struct appointment *appointment);

/* These two are for a job that is not running, and leave its deadline alone. */
struct bookmark appointment_bookmark(struct job *job);
void appointment_take_up(struct job *job, const struct bookmark *bookmark);

#endif

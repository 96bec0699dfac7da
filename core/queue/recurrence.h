/* When a recurring job is next due. Its schedule is stored as text, so that a host which never
 * declared the job can carry it on:
 *
 *     every_rate MISSED MICROSECONDS
 *     every_delay MISSED MICROSECONDS
 *     cron MISSED ZONE EXPRESSION */
#ifndef CORE_QUEUE_RECURRENCE_H
#define CORE_QUEUE_RECURRENCE_H

#include "core/calendar/cron_schedule.h"

struct recurrence {
    enum lsched_kind kind; /* LSCHED_RECURRING for cron */
    enum lsched_missed missed;
    int64_t period;
    struct cron_schedule calendar; /* its expression lies within the text that was parsed */
};

extern const char *const RECURRENCE_MISSED[]; /* as enum lsched_missed, and then NULL */

/* A schedule's first three words, and what follows them. */
struct recurrence_text {
    char kind[16], missed[8], word[256];
    const char *rest;
};

bool recurrence_split(const char *schedule, struct recurrence_text *text);
bool recurrence_parse(const char *schedule, struct calendar calendar,
                      struct recurrence *recurrence);

/* The first occurrence after `time`, or CIVIL_NEVER. */
epoch_micros recurrence_after(const struct recurrence *recurrence, epoch_micros time);

/* The occurrence after the one at `slot`, which began at `started` and has ended `now`; or
 * CIVIL_NEVER. Adds those that it passes over to `missed`. */
epoch_micros recurrence_next(const struct recurrence *recurrence, epoch_micros slot,
                             epoch_micros started, epoch_micros now, uint64_t *missed);

/* Whether it is too late for that occurrence, under missed = "skip". */
bool recurrence_skips(const struct recurrence *recurrence, epoch_micros slot, epoch_micros now);

#endif

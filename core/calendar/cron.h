/* A cron expression: what it matches, and when it next fires. */
#ifndef LSCHED_CRON_H
#define LSCHED_CRON_H

#include "zone.h"

enum { CRON_WEEKS = 5, CRON_PROBLEM_SIZE = 160 };

/* In each set, bit n stands for the value n. Sunday is 0. */
struct cron {
    uint64_t seconds, minutes;
    uint32_t hours, days;
    uint16_t months;
    uint8_t weekdays[CRON_WEEKS]; /* those that match the first time in a month, the second... */
    uint8_t last_weekdays;        /* nL */
    uint8_t workday_near;         /* nW, or 0 */
    bool last_day, last_workday;  /* L, LW */
    bool both_day_fields;         /* must match, and not just one */
    bool fixed_time;              /* neither the minute nor the hour begins with a star */
};

/* False, with a phrase that names the field, if the text is wrong or matches no date. */
bool cron_parse(const char *text, size_t length, struct cron *cron,
                char problem[CRON_PROBLEM_SIZE]);

/* The days that match in a month of that length, whose first day is that weekday. */
uint32_t cron_days(const struct cron *cron, int length, int first_weekday);

/* The first fire time strictly after `after`, which must be within a day of the years 1 to 9999.
 * CIVIL_NEVER if there is none in a hundred years, or before CIVIL_LAST.
 *
 * A fixed time fires when the clock first reaches or passes it: so at the end of a skipped span,
 * and once in a repeated one. Any other expression fires whenever the clock reads a match. */
epoch_seconds cron_next(const struct cron *cron, struct zone *zone, epoch_seconds after);

#endif

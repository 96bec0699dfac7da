/* A cron expression: what it matches, and when it next fires. */
#ifndef CORE_CALENDAR_CRON_H
#define CORE_CALENDAR_CRON_H

#include "core/calendar/zone.h"

enum { CRON_WEEKS = 5, CRON_FIRST_YEAR = 1970, CRON_LAST_YEAR = 2199, CRON_PROBLEM_SIZE = 512 };
enum { CRON_YEAR_WORDS = (CRON_LAST_YEAR - CRON_FIRST_YEAR) / 64 + 1 };

/* In each set, bit n stands for the value n. Sunday is 0. */
struct cron {
    uint64_t seconds, minutes;
    uint32_t hours, days;
    uint16_t months;
    uint8_t weekdays[CRON_WEEKS]; /* [n]: those that match in their week n + 1 of a month */
    uint8_t last_weekdays;        /* nL */
    uint8_t workday_near;         /* nW, or 0 */
    bool last_day, last_workday;  /* L, LW */
    bool both_day_fields;         /* a day must match both, and not just one */
    bool fixed_time; /* neither minute nor hour begins with a star, and some hour is left out */
    bool has_years;  /* if not, every year matches */
    uint64_t years[CRON_YEAR_WORDS]; /* counted from CRON_FIRST_YEAR */
    size_t zone_at, zone_length;     /* where the text names a zone after CRON_TZ=; or 0 */
};

enum cron_verdict {
    CRON_INVALID,    /* the text is wrong or matches no date, and the cron is of no use */
    CRON_MISLEADING, /* it does not do what it seems to: refuse it, unless it is already stored */
    CRON_AMBIGUOUS,  /* another scheduler reads it differently: warn */
    CRON_VALID,
};

/* Unless the verdict is CRON_VALID, `problem` says why, and what to write. */
enum cron_verdict cron_parse(const char *text, size_t length, struct cron *cron,
                             char problem[CRON_PROBLEM_SIZE]);

/* The days that match in a month of that length, whose first day is that weekday. */
uint32_t cron_days(const struct cron *cron, int length, int first_weekday);

/* The first fire time strictly after `after`, which must be within a day of the years 1 to 9999.
 * CIVIL_NEVER if there is none in three hundred years, or before CIVIL_LAST.
 *
 * A fixed time fires when the clock first reaches or passes it: so at the end of a skipped span,
 * and once in a repeated one. Any other expression fires whenever the clock reads a match. */
epoch_seconds cron_next(const struct cron *cron, struct zone *zone, epoch_seconds after);

#endif

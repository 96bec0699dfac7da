/* One field of a cron expression. */
#ifndef CORE_CALENDAR_CRON_FIELD_H
#define CORE_CALENDAR_CRON_FIELD_H

#include "core/base/scanner.h"
#include "core/calendar/cron.h"

enum cron_field {
    SECOND,
    MINUTE,
    HOUR,
    DAY,
    MONTH,
    WEEKDAY,
    YEAR,
    FIELD_COUNT,
    QUARTZ_WEEKDAY = FIELD_COUNT, /* a weekday as Quartz numbers it, with Sunday as 1 */
};

/* Adds the field to the cron. Never returns CRON_AMBIGUOUS. */
enum cron_verdict cron_field_read(struct scanner word, enum cron_field field, struct cron *cron,
                                  char problem[CRON_PROBLEM_SIZE]);

/* Appends to the problem, as much as fits. */
__attribute__((format(printf, 2, 3))) void cron_explain(char problem[CRON_PROBLEM_SIZE],
                                                        const char *format, ...);

/* The two arguments of "%.*s". */
#define QUOTE(word) ((word).end - (word).at < 100 ? (int)((word).end - (word).at) : 100), (word).at

#endif

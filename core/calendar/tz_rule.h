/* A POSIX TZ rule such as "CET-1CEST,M3.5.0,M10.5.0/3", read as the GNU C library reads it.
 * GLib misreads some of these, and libc can only apply the one in the process's environment. */
#ifndef CORE_CALENDAR_TZ_RULE_H
#define CORE_CALENDAR_TZ_RULE_H

#include "core/calendar/civil.h"

#include <stddef.h>

/* Further out than any instant that is asked about, and safe to add to. */
#define FAR_AWAY (INT64_C(1) << 40)

struct tz_change {
    enum { TZ_WEEKDAY, TZ_JULIAN_DAY, TZ_DAY_OF_YEAR } form; /* Mm.w.d, Jn or n */
    int month, week, day;
    int64_t time; /* from that day's midnight, on the clock before the change */
};

struct tz_rule {
    int32_t standard, daylight; /* seconds east of Greenwich; equal if the clocks never change */
    struct tz_change start, end;
};

bool tz_rule_parse(const char *text, size_t length, struct tz_rule *rule);

struct span tz_rule_span(const struct tz_rule *rule, epoch_seconds instant);

#endif

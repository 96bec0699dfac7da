#include "core/calendar/tz_rule.h"

#include "core/base/scanner.h"

#include <sys/param.h>

#define USUAL_TIME (2 * CIVIL_HOUR)

/* ---- Reading ---- */

static bool scan_name(struct scanner *scanner) {
    enum { SHORTEST = 3 };
    bool quoted = accept(scanner, "<");
    const char *start = scanner->at;
    for (int c; (c = peek(scanner)) >= 0; scanner->at++)
        if (!(c >= 'a' && c <= 'z') && !(quoted && (is_digit(c) || c == '+' || c == '-'))) break;
    return scanner->at - start >= SHORTEST && (!quoted || accept(scanner, ">"));
}

static bool scan_within(struct scanner *scanner, int low, int high, int *number) {
    return scan_integer(scanner, number) && *number >= low && *number <= high;
}

/* [+-]hh[:mm[:ss]] */
static bool scan_time(struct scanner *scanner, int most_hours, int64_t *time) {
    int sign = accept(scanner, "-") ? -1 : 1, hours, minutes = 0, seconds = 0;
    if (sign > 0) accept(scanner, "+");
    if (!scan_within(scanner, 0, most_hours, &hours) ||
        (accept(scanner, ":") && !scan_within(scanner, 0, 59, &minutes)) ||
        (accept(scanner, ":") && !scan_within(scanner, 0, 59, &seconds)))
        return false;
    *time = sign * ((hours * INT64_C(60) + minutes) * 60 + seconds);
    return true;
}

static bool scan_offset(struct scanner *scanner, int32_t *east) {
    int64_t west;
    if (!scan_time(scanner, 24, &west)) return false;
    *east = (int32_t)-west;
    return true;
}

static bool scan_day(struct scanner *scanner, struct tz_change *change) {
    if (accept(scanner, "m"))
        return scan_within(scanner, 1, 12, &change->month) && accept(scanner, ".") &&
               scan_within(scanner, 1, 5, &change->week) && accept(scanner, ".") &&
               scan_within(scanner, 0, 6, &change->day);
    change->form = accept(scanner, "j") ? TZ_JULIAN_DAY : TZ_DAY_OF_YEAR;
    return scan_within(scanner, change->form == TZ_JULIAN_DAY, 365, &change->day);
}

/* Leaves the change as it is if the text has ended. */
static bool scan_change(struct scanner *scanner, struct tz_change *change) {
    enum { MOST_HOURS = 365 * 24 };
    accept(scanner, ",");
    if (is_over(scanner)) return true;
    return scan_day(scanner, change) &&
           (!accept(scanner, "/") || scan_time(scanner, MOST_HOURS, &change->time));
}

bool tz_rule_parse(const char *text, size_t length, struct tz_rule *rule) {
    struct scanner scanner = {text, text + length};
    /* Without dates, those of the United States apply. */
    *rule = (struct tz_rule){.start = {TZ_WEEKDAY, 3, 2, 0, USUAL_TIME},
                             .end = {TZ_WEEKDAY, 11, 1, 0, USUAL_TIME}};
    if (!scan_name(&scanner) || !scan_offset(&scanner, &rule->standard)) return false;
    rule->daylight = rule->standard;
    if (is_over(&scanner)) return true;
    if (!scan_name(&scanner)) return false;
    rule->daylight += CIVIL_HOUR;
    if (!is_over(&scanner) && peek(&scanner) != ',' && !scan_offset(&scanner, &rule->daylight))
        return false;
    return scan_change(&scanner, &rule->start) && scan_change(&scanner, &rule->end) &&
           is_over(&scanner);
}

/* ---- Applying ---- */

static int64_t first_of(int year, int month) {
    return civil_days((struct date){year, month, 1});
}

static int64_t day_of_change(const struct tz_change *change, int year) {
    enum { MARCH_FIRST = 60 }; /* a Julian day never counts 29 February */
    if (change->form == TZ_DAY_OF_YEAR) return first_of(year, 1) + change->day;
    if (change->form == TZ_JULIAN_DAY)
        return change->day < MARCH_FIRST ? first_of(year, 1) + change->day - 1
                                         : first_of(year, 3) + change->day - MARCH_FIRST;
    int64_t first = first_of(year, change->month);
    int later = (change->day - civil_weekday(first) + 7) % 7 + 7 * (change->week - 1);
    return first + (later < civil_month_length(year, change->month) ? later : later - 7);
}

/* Each year in UTC is taken by itself, as libc takes it. */
struct span tz_rule_span(const struct tz_rule *rule, epoch_seconds instant) {
    if (rule->daylight == rule->standard) return (struct span){-FAR_AWAY, FAR_AWAY, rule->standard};
    int year = civil_date(floor_divide(instant, CIVIL_DAY)).year;
    epoch_seconds start =
        day_of_change(&rule->start, year) * CIVIL_DAY + rule->start.time - rule->standard;
    epoch_seconds end =
        day_of_change(&rule->end, year) * CIVIL_DAY + rule->end.time - rule->daylight;
    bool is_daylight =
        start > end ? instant >= start || instant < end : instant >= start && instant < end;
    struct span span = {first_of(year, 1) * CIVIL_DAY, first_of(year + 1, 1) * CIVIL_DAY,
                        is_daylight ? rule->daylight : rule->standard};
    const epoch_seconds changes[] = {start, end};
    for (int i = 0; i < 2; i++) {
        if (changes[i] <= instant)
            span.start = MAX(span.start, changes[i]);
        else
            span.end = MIN(span.end, changes[i]);
    }
    return span;
}

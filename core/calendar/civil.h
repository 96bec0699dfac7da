/* The Gregorian calendar, without zones. Days and seconds count from 1970-01-01. */
#ifndef CORE_CALENDAR_CIVIL_H
#define CORE_CALENDAR_CIVIL_H

#include <stdbool.h>
#include <stdint.h>

typedef int64_t epoch_seconds;
typedef int64_t epoch_micros;

/* What a clock on the wall reads: epoch seconds plus the zone's offset. */
typedef int64_t local_seconds;

#define CIVIL_MICROS INT64_C(1000000) /* in a second */
#define CIVIL_HOUR INT64_C(3600)
#define CIVIL_DAY INT64_C(86400)

/* Dates and weekdays repeat after 400 years. */
#define CIVIL_CYCLE_DAYS INT64_C(146097)

/* The years 1 to 9999, which ISO 8601 can write. */
#define CIVIL_FIRST INT64_C(-62135596800)
#define CIVIL_LAST INT64_C(253402300799)
#define CIVIL_NEVER INT64_MAX

struct date {
    int year, month, day;
};

/* The instants from `start` to just before `end` share a zone's offset. The next span may too. */
struct span {
    epoch_seconds start, end;
    int32_t offset; /* seconds east of Greenwich */
};

static inline int64_t floor_divide(int64_t dividend, int64_t divisor) {
    return dividend / divisor - (dividend % divisor < 0);
}

static inline int civil_month_length(int year, int month) {
    static const int LENGTHS[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return LENGTHS[month - 1] + (month == 2 && leap);
}

static inline int64_t civil_days(struct date date) {
    static const int BEFORE[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
    enum { LEAP_DAYS_BEFORE_1970 = 477 };
    int64_t through = date.year - (date.month <= 2); /* the last year whose February is over */
    int64_t leap_days =
        floor_divide(through, 4) - floor_divide(through, 100) + floor_divide(through, 400);
    return (date.year - INT64_C(1970)) * 365 + leap_days - LEAP_DAYS_BEFORE_1970 +
           BEFORE[date.month - 1] + date.day - 1;
}

static inline struct date civil_date(int64_t days) {
    /* The mean length of a year gives the year, or the one after it. */
    struct date date = {1970 + (int)floor_divide((days + 2) * 400, CIVIL_CYCLE_DAYS), 1, 1};
    if (civil_days(date) > days) date.year--;
    date.day += (int)(days - civil_days(date));
    while (date.day > civil_month_length(date.year, date.month))
        date.day -= civil_month_length(date.year, date.month++);
    return date;
}

/* Sunday is 0. */
static inline int civil_weekday(int64_t days) {
    enum { THURSDAY = 4 };
    return (int)((days % 7 + 7 + THURSDAY) % 7);
}

#endif

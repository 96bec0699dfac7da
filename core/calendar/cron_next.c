/* Finding when a cron expression fires. */
#include "core/calendar/cron.h"

/* Ends the search for an expression whose every match is skipped by the clocks. */
enum { MOST_SPANS = 1000 };

/* Past CIVIL_LAST in every zone. */
#define NO_DAY (CIVIL_LAST / CIVIL_DAY + 7)

/* No zone has ever set its clocks back by this much. */
#define LONGEST_REPEAT (2 * CIVIL_DAY)

enum { NONE = -1, SUNDAY = 0, SATURDAY = 6 };

/* ---- Days ---- */

/* The Monday to Friday that is nearest to `day`, in the same month. */
static int workday_near(int day, int length, int first_weekday) {
    int weekday = (first_weekday + day - 1) % 7;
    if (weekday == SATURDAY) return day == 1 ? day + 2 : day - 1;
    if (weekday == SUNDAY) return day == length ? day - 2 : day + 1;
    return day;
}

/* The seven days from `day` on, as far as they are among `weekdays`. */
static uint64_t week_from(int day, unsigned weekdays, int first_weekday) {
    int weekday = (first_weekday + day - 1) % 7;
    return (uint64_t)((weekdays | weekdays << 7) >> weekday & 0x7f) << day;
}

uint32_t cron_days(const struct cron *cron, int length, int first_weekday) {
    uint64_t by_date = cron->days;
    if (cron->last_day) by_date |= UINT64_C(1) << length;
    int near = cron->last_workday ? length : cron->workday_near;
    if (near && near <= length) by_date |= UINT64_C(1) << workday_near(near, length, first_weekday);

    uint64_t by_weekday = week_from(length - 6, cron->last_weekdays, first_weekday);
    for (int week = 0; week < CRON_WEEKS; week++)
        by_weekday |= week_from(1 + 7 * week, cron->weekdays[week], first_weekday);

    uint64_t days = cron->both_day_fields ? by_date & by_weekday : by_date | by_weekday;
    return (uint32_t)(days & ((UINT64_C(2) << length) - 1));
}

/* ---- Readings of a clock that never changes ---- */

static int first_from(uint64_t set, int value) {
    return set >> value ? value + __builtin_ctzll(set >> value) : NONE;
}

/* In seconds since midnight. */
static int first_time_from(const struct cron *cron, int from) {
    for (int hour = first_from(cron->hours, from / 3600); hour != NONE;
         hour = first_from(cron->hours, hour + 1)) {
        bool same_hour = hour == from / 3600;
        for (int minute = first_from(cron->minutes, same_hour ? from / 60 % 60 : 0); minute != NONE;
             minute = first_from(cron->minutes, minute + 1)) {
            bool same_minute = same_hour && minute == from / 60 % 60;
            int second = first_from(cron->seconds, same_minute ? from % 60 : 0);
            if (second != NONE) return hour * 3600 + minute * 60 + second;
        }
    }
    return NONE;
}

static bool matches_year(const struct cron *cron, int year) {
    int bit = year - CRON_FIRST_YEAR;
    return !cron->has_years || (bit >= 0 && cron->years[bit / 64] >> bit % 64 & 1);
}

/* Ends, since an expression that was accepted matches some date in every 40 years. */
static int64_t first_day_from(const struct cron *cron, int64_t from) {
    struct date date = civil_date(from);
    for (int64_t month_start = from - date.day + 1;;) {
        if (cron->has_years && date.year > CRON_LAST_YEAR) return NO_DAY;
        int length = civil_month_length(date.year, date.month);
        if (cron->months >> date.month & 1 && matches_year(cron, date.year)) {
            int day = first_from(cron_days(cron, length, civil_weekday(month_start)), date.day);
            if (day != NONE) return month_start + day - 1;
        }
        month_start += length;
        date = (struct date){date.year + date.month / 12, date.month % 12 + 1, 1};
    }
}

static local_seconds first_match_from(const struct cron *cron, local_seconds from) {
    int64_t today = floor_divide(from, CIVIL_DAY);
    int time = first_time_from(cron, (int)(from - today * CIVIL_DAY));
    int64_t day = first_day_from(cron, today + (time == NONE));
    return day * CIVIL_DAY + (day == today ? time : first_time_from(cron, 0));
}

/* ---- Instants ---- */

/* The latest that the clock has read up to `instant`. */
static local_seconds high_water_mark(struct zone *zone, epoch_seconds instant) {
    struct span span = zone_span(zone, instant);
    local_seconds mark = instant + span.offset;
    while (span.start > instant - LONGEST_REPEAT) {
        span = zone_span(zone, span.start - 1);
        if (span.end - 1 + span.offset > mark) mark = span.end - 1 + span.offset;
    }
    return mark;
}

static epoch_seconds next_reading(const struct cron *cron, struct zone *zone, epoch_seconds after) {
    epoch_seconds from = after + 1;
    for (int i = 0; i < MOST_SPANS; i++) {
        struct span span = zone_span(zone, from);
        epoch_seconds match = first_match_from(cron, from + span.offset) - span.offset;
        if (match < span.end) return match;
        /* Only a clock that is set back soon can read a match before that one. */
        from = span.end - from > LONGEST_REPEAT && match - LONGEST_REPEAT > span.end
                   ? match - LONGEST_REPEAT
                   : span.end;
    }
    return CIVIL_NEVER;
}

epoch_seconds cron_next(const struct cron *cron, struct zone *zone, epoch_seconds after) {
    epoch_seconds next =
        cron->fixed_time
            ? zone_reach(zone, first_match_from(cron, high_water_mark(zone, after) + 1))
            : next_reading(cron, zone, after);
    return next <= CIVIL_LAST ? next : CIVIL_NEVER;
}

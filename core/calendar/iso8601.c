/* GLib reads only the strict form, so what people write is first put into that. */
#include "core/calendar/iso8601.h"

#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_TEXT = 64, LONGEST_OFFSET = 18 * 3600 };

static const char SPACES[] = " \t\r\n";
static const char DIGITS[] = "0123456789";
static const char EXPECTED[] =
    "expected ISO 8601, as in \"2031-03-30 14:30\" or \"2031-03-30T14:30:00+02:00\"";

struct part {
    const char *text;
    int length;
};

static struct part take(const char **at, const char *characters) {
    struct part part = {*at, (int)strspn(*at, characters)};
    *at += part.length;
    return part;
}

static int two_digits(const char *text) {
    return (text[0] - '0') * 10 + text[1] - '0';
}

/* Reads "Z", "UTC", "+02", "+0200" or "+02:00". */
static bool read_offset(const char *text, int *offset) {
    *offset = 0;
    if (g_ascii_strcasecmp(text, "Z") == 0 || g_ascii_strcasecmp(text, "UTC") == 0) return true;
    if ((*text != '+' && *text != '-') || strspn(text + 1, DIGITS) < 2) return false;
    const char *minutes = text[3] == '\0' ? "00" : text + 3 + (text[3] == ':');
    if (strspn(minutes, DIGITS) != 2 || minutes[2] || two_digits(minutes) > 59) return false;
    *offset = (two_digits(text + 1) * 3600 + two_digits(minutes) * 60) * (*text == '-' ? -1 : 1);
    return abs(*offset) <= LONGEST_OFFSET;
}

static bool read_strictly(struct part date, struct part clock, epoch_micros *reading) {
    int hour_digits = (int)strspn(clock.text, DIGITS);
    bool colons = hour_digits < clock.length && clock.text[hour_digits] == ':';
    const char *lead = colons && hour_digits == 1 ? "0" : "", *tail = "";
    if (colons && clock.length == hour_digits + 3) tail = ":00";
    if (hour_digits == clock.length && clock.length == 4) tail = "00";
    if (hour_digits == clock.length && clock.length == 2) tail = "0000";

    char strict[2 * LONGEST_TEXT];
    snprintf(strict, sizeof strict, "%.*sT%s%.*s%sZ", date.length, date.text, lead, clock.length,
             clock.text, tail);
    GDateTime *parsed = g_date_time_new_from_iso8601(strict, NULL);
    if (!parsed) return false;
    *reading = g_date_time_to_unix(parsed) * CIVIL_MICROS + g_date_time_get_microsecond(parsed);
    g_date_time_unref(parsed);
    return true;
}

static bool has_shape_of_date(struct part date) {
    return date.length == sizeof "2031-03-30" - 1 && date.text[4] == '-' && date.text[7] == '-';
}

const char *iso8601_parse(const char *text, size_t length, struct zone *zone, epoch_micros *time) {
    static const struct part MIDNIGHT = {"00", 2};
    char copy[LONGEST_TEXT + 1] = "";
    if (length > LONGEST_TEXT || memchr(text, '\0', length)) return EXPECTED;
    memcpy(copy, text, length);
    const char *at = g_strstrip(copy);

    struct part date = take(&at, "0123456789-W"), clock = MIDNIGHT;
    if (strspn(date.text, DIGITS) < 4) return EXPECTED;
    if (*at) {
        if (!take(&at, SPACES).length && g_ascii_toupper(*at++) != 'T') return EXPECTED;
        if (!(clock = take(&at, "0123456789:.,")).length) return EXPECTED;
        take(&at, SPACES);
    }
    int offset = 0;
    if (*at && !read_offset(at, &offset))
        return "after the time, expected Z or an offset such as +02:00; give a zone's name as tz";

    epoch_micros reading;
    if (!read_strictly(date, MIDNIGHT, &reading))
        return has_shape_of_date(date) ? "there is no such date" : EXPECTED;
    if (!read_strictly(date, clock, &reading)) return "there is no such time of day";

    local_seconds whole = floor_divide(reading, CIVIL_MICROS);
    epoch_seconds instant = *at ? whole - offset : zone_reach(zone, whole);
    if (instant < CIVIL_FIRST || instant > CIVIL_LAST) return "it is outside the years 1 to 9999";
    *time = instant * CIVIL_MICROS + reading - whole * CIVIL_MICROS;
    return NULL;
}

void iso8601_format(epoch_seconds instant, struct zone *zone, char text[ISO8601_SIZE]) {
    int offset = zone_span(zone, instant).offset, away = abs(offset);
    int64_t days = floor_divide(instant + offset, CIVIL_DAY);
    struct date date = civil_date(days);
    int time = (int)(instant + offset - days * CIVIL_DAY);
    int length = snprintf(text, ISO8601_SIZE, "%04d-%02d-%02dT%02d:%02d:%02d%c%02d:%02d", date.year,
                          date.month, date.day, time / 3600, time / 60 % 60, time % 60,
                          offset < 0 ? '-' : '+', away / 3600, away / 60 % 60);
    /* Local mean time, before zones were agreed. */
    if (away % 60) snprintf(text + length, ISO8601_SIZE - (size_t)length, ":%02d", away % 60);
}

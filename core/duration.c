/* Durations as people type them. Uses no locale. */
#include "nanos.h"

#include <string.h>

#define MINUTE (60 * LSCHED_SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

static const char UNKNOWN_UNIT[] = "the units are ns, us, ms, s, m, h, d and w";
static const char NO_FIXED_LENGTH[] = "months and years have no fixed length; use days";

static const struct unit {
    lsched_nanos length; /* 0 if it varies */
    const char *names;
} UNITS[] = {
    {1, " ns nsec nsecs nanosecond nanoseconds "},
    {LSCHED_MICROSECOND, " us \xc2\xb5s \xce\xbcs usec usecs microsecond microseconds "},
    {LSCHED_MILLISECOND, " ms msec msecs milli millis millisecond milliseconds "},
    {LSCHED_SECOND, " s sec secs second seconds "},
    {MINUTE, " m min mins minute minutes "},
    {HOUR, " h hr hrs hour hours "},
    {DAY, " d day days "},
    {7 * DAY, " w wk wks week weeks "},
    {0, " mo mon month months y yr yrs year years "},
};

struct scanner {
    const char *at, *end;
};

static int peek(const struct scanner *scanner) {
    return scanner->at < scanner->end ? (unsigned char)*scanner->at : -1;
}

static bool is_digit(int c) {
    return c >= '0' && c <= '9';
}

static bool accept(struct scanner *scanner, const char *text) {
    size_t length = strlen(text);
    if ((size_t)(scanner->end - scanner->at) < length || memcmp(scanner->at, text, length) != 0)
        return false;
    scanner->at += length;
    return true;
}

static bool accept_space(struct scanner *scanner) {
    return accept(scanner, " ") || accept(scanner, "\t") || accept(scanner, "\r") ||
           accept(scanner, "\n") || accept(scanner, "\xc2\xa0");
}

static void skip_spaces(struct scanner *scanner) {
    while (accept_space(scanner)) continue;
}

static bool scan_number(struct scanner *scanner, double *number) {
    bool any = false;
    for (*number = 0; is_digit(peek(scanner)); any = true)
        *number = *number * 10 + (*scanner->at++ - '0');
    if (!accept(scanner, ".")) return any;
    for (double weight = 1; is_digit(peek(scanner)); any = true) {
        weight /= 10;
        *number += weight * (*scanner->at++ - '0');
    }
    return any;
}

static const struct unit *scan_unit(struct scanner *scanner) {
    char word[16] = " ";
    size_t length = 1;
    for (int c; (c = peek(scanner)) >= 'A' && length < sizeof word - 2; scanner->at++) {
        struct scanner ahead = *scanner;
        if (accept_space(&ahead)) break;
        word[length++] = (char)(c <= 'Z' ? c - 'A' + 'a' : c);
    }
    word[length] = ' ';
    for (size_t i = 0; i < sizeof UNITS / sizeof *UNITS; i++)
        if (strstr(UNITS[i].names, word)) return &UNITS[i];
    return NULL;
}

static const char *scan_terms(struct scanner *scanner, lsched_nanos *total) {
    lsched_nanos last_unit = LSCHED_NEVER;
    do {
        double count;
        if (!scan_number(scanner, &count)) return "expected a number and a unit, as in \"1.5s\"";
        if (peek(scanner) == ',') return "a comma in a number is ambiguous; write 1.5s or 1500s";
        if (peek(scanner) == ':') return "a colon is ambiguous; write 1h30m or 1m30s";
        skip_spaces(scanner);

        lsched_nanos length = LSCHED_SECOND;
        if (peek(scanner) >= 0) {
            const struct unit *unit = scan_unit(scanner);
            if (!unit) return UNKNOWN_UNIT;
            if (!unit->length) return NO_FIXED_LENGTH;
            length = unit->length;
        } else if (last_unit != LSCHED_NEVER) {
            return "the last number needs a unit";
        }
        if (length >= last_unit) return "give each unit once, the largest first";
        last_unit = length;
        *total = nanos_after(*total, nanos_from_seconds(count * nanos_to_seconds(length)));

        accept(scanner, ",");
        skip_spaces(scanner);
        if (accept(scanner, "and ")) skip_spaces(scanner);
    } while (peek(scanner) >= 0);
    return NULL;
}

const char *lsched_parse_duration(const char *text, size_t length, lsched_nanos *duration) {
    struct scanner scanner = {text, text + length};
    accept(&scanner, "\xef\xbb\xbf");
    skip_spaces(&scanner);
    bool negative = accept(&scanner, "-");
    if (!negative) accept(&scanner, "+");
    lsched_nanos total = 0;
    const char *problem = scan_terms(&scanner, &total);
    if (!problem) *duration = negative ? -total : total;
    return problem;
}

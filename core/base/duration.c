/* Durations as people type them. Uses no locale. */
#include "core/base/nanos.h"
#include "core/base/scanner.h"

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

static bool scan_number(struct scanner *scanner, bool decimal_comma, double *number) {
    bool any = false;
    for (*number = 0; is_digit(peek(scanner)); any = true)
        *number = *number * 10 + (*scanner->at++ - '0');
    if (!accept(scanner, ".") && !(decimal_comma && accept(scanner, ","))) return any;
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
        word[length++] = (char)c;
    }
    word[length] = ' ';
    for (size_t i = 0; i < sizeof UNITS / sizeof *UNITS; i++)
        if (strstr(UNITS[i].names, word)) return &UNITS[i];
    return NULL;
}

static void add(lsched_nanos *total, double count, lsched_nanos unit) {
    *total = nanos_after(*total, nanos_from_seconds(count * nanos_to_seconds(unit)));
}

/* Reads a number and the letter, or nothing. */
static bool scan_iso_term(struct scanner *scanner, const char *letter, double *count) {
    struct scanner ahead = *scanner;
    if (!scan_number(&ahead, true, count) || !accept(&ahead, letter)) return false;
    *scanner = ahead;
    return true;
}

/* What follows the P of ISO 8601. */
static const char *scan_iso(struct scanner *scanner, lsched_nanos *total) {
    const char *start = scanner->at;
    double count;
    if (scan_iso_term(scanner, "y", &count) && count > 0) return NO_FIXED_LENGTH;
    if (scan_iso_term(scanner, "m", &count) && count > 0)
        return "months have no fixed length; use days, or for minutes a T, as in \"PT5M\"";
    if (scan_iso_term(scanner, "w", &count)) add(total, count, 7 * DAY);
    if (scan_iso_term(scanner, "d", &count)) add(total, count, DAY);
    if (accept(scanner, "t")) {
        start = scanner->at;
        if (scan_iso_term(scanner, "h", &count)) add(total, count, HOUR);
        if (scan_iso_term(scanner, "m", &count)) add(total, count, MINUTE);
        if (scan_iso_term(scanner, "s", &count)) add(total, count, LSCHED_SECOND);
    }
    bool any = scanner->at > start;
    skip_spaces(scanner);
    return any && is_over(scanner) ? NULL : "expected ISO 8601, as in \"PT5M\" or \"P1DT2H30M\"";
}

static const char *scan_terms(struct scanner *scanner, lsched_nanos *total) {
    lsched_nanos last_unit = LSCHED_NEVER;
    do {
        double count;
        if (!scan_number(scanner, false, &count))
            return "expected a number and a unit, as in \"1.5s\"";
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
        add(total, count, length);

        accept(scanner, ",");
        skip_spaces(scanner);
        if (accept(scanner, "and ")) skip_spaces(scanner);
    } while (peek(scanner) >= 0);
    return NULL;
}

const char *lsched_parse_duration(const char *text, size_t length, lsched_nanos *duration) {
    struct scanner scanner = {text, text + length};
    accept(&scanner, BYTE_ORDER_MARK);
    skip_spaces(&scanner);
    bool negative = accept(&scanner, "-");
    if (!negative) accept(&scanner, "+");
    lsched_nanos total = 0;
    const char *problem =
        accept(&scanner, "p") ? scan_iso(&scanner, &total) : scan_terms(&scanner, &total);
    if (!problem) *duration = negative ? -total : total;
    return problem;
}

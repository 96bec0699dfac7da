#include "core/calendar/cron_field.h"

#include <stdarg.h>
#include <stdio.h>

enum { ABBREVIATION = 3 };

static const char *const MONTHS[] = {"january",  "february", "march",  "april",     "may",
                                     "june",     "july",     "august", "september", "october",
                                     "november", "december", NULL};
static const char *const WEEKDAYS[] = {"sunday",   "monday", "tuesday",  "wednesday",
                                       "thursday", "friday", "saturday", NULL};

static const struct field_rules {
    const char *name;
    int low, high, cycle;
    const char *const *names; /* of the values from `low` on */
    const char *unit;         /* of a duration, if the field has one */
    const char *expected;
} RULES[] = {
    {"second", 0, 59, 60, NULL, "s", "expected 0-59"},
    {"minute", 0, 59, 60, NULL, "m", "expected 0-59"},
    {"hour", 0, 23, 24, NULL, "h", "expected 0-23"},
    {"day-of-month", 1, 31, 31, NULL, "d", "expected 1-31 or L, or by itself LW or a day and W"},
    {"month", 1, 12, 12, MONTHS, NULL, "expected 1-12 or JAN-DEC"},
    {"day-of-week", 0, 7, 7, WEEKDAYS, "d", "expected 0-7 or SUN-SAT, or a form like 5L or FRI#2"},
    {"year", CRON_FIRST_YEAR, CRON_LAST_YEAR, CRON_LAST_YEAR - CRON_FIRST_YEAR + 1, NULL, NULL,
     "expected 1970-2199 in the last of 7 fields"},
    [QUARTZ_WEEKDAY] = {"day-of-week", 1, 7, 7, WEEKDAYS, "d", "expected 1-7 or SUN-SAT"},
};

/* Bit n stands for the field's lowest value plus n. */
struct values {
    uint64_t bits[CRON_YEAR_WORDS];
    int largest_step;
};

void cron_explain(char problem[CRON_PROBLEM_SIZE], const char *format, ...) {
    size_t used = strlen(problem);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem + used, CRON_PROBLEM_SIZE - used, format, arguments);
    va_end(arguments);
}

static bool scan_value(struct scanner *scanner, enum cron_field field, int *value) {
    const struct field_rules *rules = &RULES[field];
    if (scan_integer(scanner, value)) return *value >= rules->low && *value <= rules->high;
    for (int i = 0; rules->names && rules->names[i]; i++) {
        *value = rules->low + i;
        if (accept(scanner, rules->names[i]) || accept_part(scanner, rules->names[i], ABBREVIATION))
            return true;
    }
    return false;
}

static bool is_weekday(enum cron_field field) {
    return RULES[field].names == WEEKDAYS;
}

/* ---- Lists. These return NULL, or what is wrong. ---- */

/* A range that ends before it starts goes round, as FRI-MON and 22-2 do. */
static void add_range(const struct field_rules *rules, int first, int last, int step,
                      struct values *values) {
    if (last < first) last += rules->cycle;
    for (int value = first; value <= last; value += step) {
        int bit = (value - rules->low) % rules->cycle;
        values->bits[bit / 64] |= UINT64_C(1) << bit % 64;
    }
    if (step > values->largest_step) values->largest_step = step;
}

static const char *scan_range(struct scanner *scanner, enum cron_field field,
                              struct values *values) {
    const struct field_rules *rules = &RULES[field];
    int first = rules->low, last = rules->high, step = 1;
    bool single = false;
    if (!accept(scanner, "*") && !((field == DAY || is_weekday(field)) && accept(scanner, "?"))) {
        if (!scan_value(scanner, field, &first)) return rules->expected;
        single = !accept(scanner, "-");
        if (!single && !scan_value(scanner, field, &last)) return rules->expected;
    }
    if (accept(scanner, "/")) {
        if (!scan_integer(scanner, &step) || step == 0) return "a step must be a positive number";
    } else if (single) {
        last = first;
    }
    if (field == YEAR && last < first) return "the earlier year comes first";
    add_range(rules, first, last, step, values);
    return NULL;
}

static const char *scan_weekday(struct scanner *scanner, enum cron_field field, struct cron *cron,
                                struct values *values) {
    struct scanner start = *scanner;
    int weekday, week;
    unsigned bit =
        scan_value(scanner, field, &weekday) ? 1U << (weekday - RULES[field].low) % 7 : 0;
    if (bit && accept(scanner, "l")) {
        cron->last_weekdays |= bit;
    } else if (bit && accept(scanner, "#")) {
        if (!scan_integer(scanner, &week) || week < 1 || week > CRON_WEEKS)
            return "the number after # must be 1-5";
        cron->weekdays[week - 1] |= bit;
    } else {
        *scanner = start;
        return scan_range(scanner, field, values);
    }
    return NULL;
}

static bool read_workday(struct scanner word, struct cron *cron) {
    int day;
    cron->last_workday = is_exactly(word, "lw");
    if (scan_value(&word, DAY, &day) && is_exactly(word, "w")) cron->workday_near = (uint8_t)day;
    return cron->last_workday || cron->workday_near;
}

static const char *read_list(struct scanner word, enum cron_field field, struct cron *cron,
                             struct values *values) {
    if (field == DAY && read_workday(word, cron)) return NULL;
    do {
        const char *problem = NULL;
        if (field == DAY && accept(&word, "l"))
            cron->last_day = true;
        else if (is_weekday(field))
            problem = scan_weekday(&word, field, cron, values);
        else
            problem = scan_range(&word, field, values);
        if (problem) return problem;
    } while (accept(&word, ","));
    return is_over(&word) ? NULL : RULES[field].expected;
}

/* ---- The field ---- */

static void keep(const struct values *values, enum cron_field field, struct cron *cron) {
    uint64_t bits = values->bits[0];
    if (field == SECOND) cron->seconds = bits;
    if (field == MINUTE) cron->minutes = bits;
    if (field == HOUR) cron->hours = (uint32_t)bits;
    if (field == DAY) cron->days = (uint32_t)bits << 1;
    if (field == MONTH) cron->months = (uint16_t)(bits << 1);
    if (field == YEAR) memcpy(cron->years, values->bits, sizeof cron->years);
    for (int week = 0; week < CRON_WEEKS && is_weekday(field); week++)
        cron->weekdays[week] |= (uint8_t)bits;
}

enum cron_verdict cron_field_read(struct scanner word, enum cron_field field, struct cron *cron,
                                  char problem[CRON_PROBLEM_SIZE]) {
    const struct field_rules *rules = &RULES[field];
    struct values values = {0};
    const char *wrong = read_list(word, field, cron, &values);
    keep(&values, field, cron);
    if (!wrong && values.largest_step <= rules->cycle) return CRON_VALID;

    *problem = '\0';
    cron_explain(problem, "bad %s \"%.*s\": ", rules->name, QUOTE(word));
    if (wrong) {
        cron_explain(problem, "%s", wrong);
        return CRON_INVALID;
    }
    cron_explain(problem, "a step counts within its field, so it cannot be more than %d; ",
                 rules->cycle);
    if (rules->unit)
        cron_explain(problem, "for that interval, use every_rate(\"%d%s\", ...)",
                     values.largest_step, rules->unit);
    else
        cron_explain(problem, "list the years in a seventh field, or use every_rate with days");
    return CRON_MISLEADING;
}

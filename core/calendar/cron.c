/* Reading a cron expression. Uses no locale. */
#include "cron.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum field { SECOND, MINUTE, HOUR, DAY, MONTH, WEEKDAY, FIELD_COUNT };
enum { ABBREVIATION = 3, LONGEST_QUOTE = 32, HUGE_NUMBER = 100000 };

static const char *const MONTHS[] = {"january",  "february", "march",  "april",     "may",
                                     "june",     "july",     "august", "september", "october",
                                     "november", "december", NULL};
static const char *const WEEKDAYS[] = {"sunday",   "monday", "tuesday",  "wednesday",
                                       "thursday", "friday", "saturday", NULL};

static const struct field_rules {
    const char *name;
    int low, high, cycle;
    const char *const *names; /* of the values from `low` on */
    const char *expected;
} RULES[FIELD_COUNT] = {
    {"second", 0, 59, 60, NULL, "expected 0-59"},
    {"minute", 0, 59, 60, NULL, "expected 0-59"},
    {"hour", 0, 23, 24, NULL, "expected 0-23"},
    {"day-of-month", 1, 31, 31, NULL, "expected 1-31 or L, or by itself LW or a day and W"},
    {"month", 1, 12, 12, MONTHS, "expected 1-12 or JAN-DEC"},
    {"day-of-week", 0, 7, 7, WEEKDAYS, "expected 0-7 or SUN-SAT, or a form like 5L or FRI#2"},
};

static const struct macro {
    const char *name, *meaning;
} MACROS[] = {
    {"@hourly", "0 * * * *"},   {"@daily", "0 0 * * *"},   {"@midnight", "0 0 * * *"},
    {"@weekly", "0 0 * * 0"},   {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"},
    {"@annually", "0 0 1 1 *"},
};

/* ---- Scanning ---- */

struct scanner {
    const char *at, *end;
};

static bool is_over(const struct scanner *scanner) {
    return scanner->at == scanner->end;
}

/* `word` is in lower case, and the text in any. */
static bool accept_part(struct scanner *scanner, const char *word, size_t length) {
    if ((size_t)(scanner->end - scanner->at) < length) return false;
    for (size_t i = 0; i < length; i++) {
        char c = scanner->at[i];
        if ((c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c) != word[i]) return false;
    }
    scanner->at += length;
    return true;
}

static bool accept(struct scanner *scanner, const char *word) {
    return accept_part(scanner, word, strlen(word));
}

static bool is_exactly(struct scanner scanner, const char *word) {
    return accept(&scanner, word) && is_over(&scanner);
}

static bool accept_space(struct scanner *scanner) {
    return accept(scanner, " ") || accept(scanner, "\t") || accept(scanner, "\r") ||
           accept(scanner, "\n") || accept(scanner, "\xc2\xa0");
}

/* Empty at the end of the text. */
static struct scanner scan_word(struct scanner *scanner) {
    while (accept_space(scanner)) continue;
    struct scanner word = {scanner->at, scanner->at};
    while (!is_over(scanner) && !accept_space(scanner)) word.end = ++scanner->at;
    return word;
}

static bool scan_number(struct scanner *scanner, int *number) {
    const char *start = scanner->at;
    for (*number = 0; !is_over(scanner) && *scanner->at >= '0' && *scanner->at <= '9';
         scanner->at++)
        if (*number < HUGE_NUMBER) *number = *number * 10 + *scanner->at - '0';
    return scanner->at > start;
}

static bool scan_value(struct scanner *scanner, enum field field, int *value) {
    const struct field_rules *rules = &RULES[field];
    if (scan_number(scanner, value)) return *value >= rules->low && *value <= rules->high;
    for (int i = 0; rules->names && rules->names[i]; i++) {
        *value = rules->low + i;
        if (accept(scanner, rules->names[i]) || accept_part(scanner, rules->names[i], ABBREVIATION))
            return true;
    }
    return false;
}

/* ---- One field. These return NULL, or what is wrong. ---- */

/* A range that ends before it starts goes round, as FRI-MON and 22-2 do. */
static uint64_t range_set(const struct field_rules *rules, int first, int last, int step) {
    uint64_t set = 0;
    if (last < first) last += rules->cycle;
    for (int value = first; value <= last; value += step)
        set |= UINT64_C(1) << (rules->low + (value - rules->low) % rules->cycle);
    return set;
}

static const char *scan_range(struct scanner *scanner, enum field field, uint64_t *set) {
    const struct field_rules *rules = &RULES[field];
    int first = rules->low, last = rules->high, step = 1;
    bool single = false;
    if (!accept(scanner, "*") && !((field == DAY || field == WEEKDAY) && accept(scanner, "?"))) {
        if (!scan_value(scanner, field, &first)) return rules->expected;
        single = !accept(scanner, "-");
        if (!single && !scan_value(scanner, field, &last)) return rules->expected;
    }
    if (accept(scanner, "/")) {
        if (!scan_number(scanner, &step) || step == 0) return "a step must be a positive number";
    } else if (single) {
        last = first;
    }
    *set |= range_set(rules, first, last, step);
    return NULL;
}

static const char *scan_weekday(struct scanner *scanner, struct cron *cron, uint64_t *set) {
    struct scanner start = *scanner;
    int weekday, week;
    bool named = scan_value(scanner, WEEKDAY, &weekday);
    if (named && accept(scanner, "l")) {
        cron->last_weekdays |= 1U << weekday % 7;
    } else if (named && accept(scanner, "#")) {
        if (!scan_number(scanner, &week) || week < 1 || week > CRON_WEEKS)
            return "the number after # must be 1-5";
        cron->weekdays[week - 1] |= 1U << weekday % 7;
    } else {
        *scanner = start;
        return scan_range(scanner, WEEKDAY, set);
    }
    return NULL;
}

static bool read_workday(struct scanner word, struct cron *cron) {
    int day;
    cron->last_workday = is_exactly(word, "lw");
    if (scan_value(&word, DAY, &day) && is_exactly(word, "w")) cron->workday_near = (uint8_t)day;
    return cron->last_workday || cron->workday_near;
}

static const char *read_field(struct scanner word, enum field field, struct cron *cron,
                              uint64_t *set) {
    if (field == DAY && read_workday(word, cron)) return NULL;
    do {
        const char *problem = NULL;
        if (field == DAY && accept(&word, "l"))
            cron->last_day = true;
        else if (field == WEEKDAY)
            problem = scan_weekday(&word, cron, set);
        else
            problem = scan_range(&word, field, set);
        if (problem) return problem;
    } while (accept(&word, ","));
    return is_over(&word) ? NULL : RULES[field].expected;
}

/* ---- The expression ---- */

__attribute__((format(printf, 2, 3))) static bool refuse(char *problem, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, CRON_PROBLEM_SIZE, format, arguments);
    va_end(arguments);
    return false;
}

static int quoted_length(struct scanner word) {
    return word.end - word.at < LONGEST_QUOTE ? (int)(word.end - word.at) : LONGEST_QUOTE;
}

static bool is_starred(struct scanner word) {
    return accept(&word, "*") || accept(&word, "?");
}

static bool matches_some_date(const struct cron *cron) {
    enum { LEAP_YEAR = 2000, COMMON_YEAR = 2001 };
    for (int month = 1; month <= 12; month++)
        for (int weekday = 0; weekday < 7 && cron->months >> month & 1; weekday++)
            if (cron_days(cron, civil_month_length(LEAP_YEAR, month), weekday) ||
                cron_days(cron, civil_month_length(COMMON_YEAR, month), weekday))
                return true;
    return false;
}

static bool read_fields(const struct scanner *words, struct cron *cron, char *problem) {
    uint64_t sets[FIELD_COUNT] = {0};
    *cron = (struct cron){.both_day_fields = is_starred(words[DAY]) || is_starred(words[WEEKDAY]),
                          .fixed_time = !is_starred(words[MINUTE]) && !is_starred(words[HOUR])};
    for (enum field field = SECOND; field < FIELD_COUNT; field++) {
        const char *wrong = read_field(words[field], field, cron, &sets[field]);
        if (wrong)
            return refuse(problem, "bad %s \"%.*s\": %s", RULES[field].name,
                          quoted_length(words[field]), words[field].at, wrong);
    }
    cron->seconds = sets[SECOND];
    cron->minutes = sets[MINUTE];
    cron->hours = (uint32_t)sets[HOUR];
    cron->days = (uint32_t)sets[DAY];
    cron->months = (uint16_t)sets[MONTH];
    for (int week = 0; week < CRON_WEEKS; week++) cron->weekdays[week] |= (uint8_t)sets[WEEKDAY];
    return matches_some_date(cron) ||
           refuse(problem, "it never fires: that day-of-month never occurs in that month%s",
                  is_exactly(words[WEEKDAY], "*") ? "" : " on that day-of-week");
}

static bool read_macro(struct scanner word, struct cron *cron, char *problem) {
    for (size_t i = 0; i < sizeof MACROS / sizeof *MACROS; i++)
        if (is_exactly(word, MACROS[i].name))
            return cron_parse(MACROS[i].meaning, strlen(MACROS[i].meaning), cron, problem);
    return refuse(problem, "unknown macro; the macros are @hourly, @daily, @midnight, @weekly, "
                           "@monthly, @yearly and @annually, each by itself");
}

bool cron_parse(const char *text, size_t length, struct cron *cron,
                char problem[CRON_PROBLEM_SIZE]) {
    static const char ON_THE_MINUTE[] = "0";
    struct scanner scanner = {text, text + length};
    struct scanner words[1 + FIELD_COUNT] = {{ON_THE_MINUTE, ON_THE_MINUTE + 1}};
    size_t count = 0;
    accept(&scanner, "\xef\xbb\xbf");
    for (struct scanner word = scan_word(&scanner); !is_over(&word); word = scan_word(&scanner))
        if (++count <= FIELD_COUNT) words[count] = word;

    if (count > 0 && *words[1].at == '@')
        return read_macro((struct scanner){words[1].at, count == 1 ? words[1].end : scanner.end},
                          cron, problem);
    if (count == FIELD_COUNT) return read_fields(words + 1, cron, problem);
    if (count == FIELD_COUNT - 1) return read_fields(words, cron, problem);
    return refuse(problem,
                  "expected 5 fields (minute, hour, day-of-month, month, day-of-week), or 6 with "
                  "the second first, not %zu",
                  count);
}

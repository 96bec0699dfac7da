/* Reading a cron expression. */
#include "core/calendar/cron_dialects.h"

#define EVERY_HOUR ((UINT32_C(1) << 24) - 1)

static const struct macro {
    const char *name, *meaning;
} MACROS[] = {
    {"@hourly", "0 * * * *"},   {"@daily", "0 0 * * *"},   {"@midnight", "0 0 * * *"},
    {"@weekly", "0 0 * * 0"},   {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"},
    {"@annually", "0 0 1 1 *"},
};

static enum cron_verdict refuse(char *problem, const char *why) {
    *problem = '\0';
    cron_explain(problem, "%s", why);
    return CRON_INVALID;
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

static enum cron_verdict read_fields(const struct scanner *words, struct cron *cron,
                                     char *problem) {
    enum cron_verdict verdict = CRON_VALID;
    cron->has_years = !is_exactly(words[YEAR], "*");
    for (enum cron_field field = SECOND; field < FIELD_COUNT; field++) {
        enum cron_verdict own = cron_field_read(words[field], field, cron, problem);
        if (own != CRON_VALID) verdict = own;
        if (own != CRON_INVALID) continue;
        cron_dialects_explain_hash(words[field], problem);
        return CRON_INVALID;
    }
    cron->both_day_fields = is_starred(words[DAY]) || is_starred(words[WEEKDAY]);
    cron->fixed_time =
        !is_starred(words[MINUTE]) && !is_starred(words[HOUR]) && cron->hours != EVERY_HOUR;
    if (matches_some_date(cron)) return verdict;
    refuse(problem, "it never fires: that day-of-month never occurs in that month");
    if (!is_exactly(words[WEEKDAY], "*")) cron_explain(problem, " on that day-of-week");
    return CRON_INVALID;
}

static struct scanner whole(const char *text) {
    return (struct scanner){text, text + strlen(text)};
}

static enum cron_verdict read_words(struct scanner text, struct cron *cron, char *problem) {
    /* Five fields are read from the first of these, and six or seven from the second. */
    struct scanner words[1 + FIELD_COUNT] = {whole("0")}, rest = text;
    size_t count = 0;
    for (struct scanner word = scan_word(&rest); !is_over(&word); word = scan_word(&rest))
        if (++count <= FIELD_COUNT) words[count] = word;
    if (count < 5 || count > FIELD_COUNT) {
        cron_explain(problem,
                     "expected 5 fields (minute, hour, day-of-month, month, day-of-week), 6 with "
                     "the second first, or 7 with the year last, not %zu",
                     count);
        return CRON_INVALID;
    }
    if (count < FIELD_COUNT) words[count + 1] = whole("*");
    if (count == 5) return read_fields(words, cron, problem);

    enum cron_verdict verdict = read_fields(words + 1, cron, problem);
    if (verdict == CRON_INVALID && count == 6) cron_dialects_explain_year(text, words + 1, problem);
    if (verdict == CRON_VALID && cron_dialects_explain_ambiguity(words + 1, cron, problem))
        return CRON_AMBIGUOUS;
    return verdict;
}

static enum cron_verdict read_macro(struct scanner text, struct cron *cron, char *problem) {
    for (size_t i = 0; i < sizeof MACROS / sizeof *MACROS; i++)
        if (is_exactly(text, MACROS[i].name))
            return read_words(whole(MACROS[i].meaning), cron, problem);
    return refuse(problem, "unknown macro; the macros are @hourly, @daily, @midnight, @weekly, "
                           "@monthly, @yearly and @annually, each by itself");
}

static struct scanner trimmed(struct scanner text) {
    skip_spaces(&text);
    struct scanner words = {text.at, text.at};
    for (struct scanner word = scan_word(&text); !is_over(&word); word = scan_word(&text))
        words.end = word.end;
    return words;
}

/* As in a crontab, there may be spaces round the = and quotes round the name. */
static bool scan_zone(struct scanner *scanner, struct scanner *name) {
    struct scanner ahead = *scanner;
    skip_spaces(&ahead);
    if (!accept(&ahead, "cron_tz") && !accept(&ahead, "tz")) return false;
    skip_spaces(&ahead);
    if (!accept(&ahead, "=")) return false;
    *name = scan_word(&ahead);
    if ((accept(name, "\"") || accept(name, "'")) && !is_over(name) &&
        name->end[-1] == name->at[-1])
        name->end--;
    *scanner = ahead;
    return true;
}

enum cron_verdict cron_parse(const char *text, size_t length, struct cron *cron,
                             char problem[CRON_PROBLEM_SIZE]) {
    struct scanner scanner = {text, text + length}, zone;
    memset(cron, 0, sizeof *cron); /* with its padding, since it is hashed */
    *problem = '\0';
    accept(&scanner, BYTE_ORDER_MARK);
    if (scan_zone(&scanner, &zone)) {
        if (is_over(&zone) || is_digit(peek(&zone)) || peek(&zone) == '*' || peek(&zone) == '@')
            return refuse(problem, "expected a zone after the =, as in CRON_TZ=Europe/Berlin");
        cron->zone_at = (size_t)(zone.at - text);
        cron->zone_length = (size_t)(zone.end - zone.at);
    }
    scanner = trimmed(scanner);
    if (cron_dialects_explain_form(scanner, problem)) return CRON_INVALID;
    return peek(&scanner) == '@' ? read_macro(scanner, cron, problem)
                                 : read_words(scanner, cron, problem);
}

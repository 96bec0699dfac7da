#include "core/calendar/cron_dialects.h"

/* ---- What is refused ---- */

static void suggest_seven_fields(struct scanner six, char *problem) {
    cron_explain(
        problem,
        "AWS begins with the minute and ends with the year. Put the second first, "
        "as in \"0 %.*s\", write weekdays as names, and give tz = \"UTC\" if the rule had no zone",
        QUOTE(six));
}

static struct scanner before_bracket(struct scanner text) {
    if (!is_over(&text) && text.end[-1] == ')') text.end--;
    return text;
}

bool cron_dialects_explain_form(struct scanner text, char *problem) {
    struct scanner rest = text, first = scan_word(&rest);
    skip_spaces(&rest);
    if (is_exactly(first, "@every") && !is_over(&rest))
        cron_explain(problem, "unknown macro; for an interval, use every_rate(\"%.*s\", ...)",
                     QUOTE(rest));
    else if (is_exactly(first, "@every"))
        cron_explain(problem, "unknown macro; for an interval, use every_rate");
    else if (is_exactly(first, "@reboot"))
        cron_explain(problem,
                     "unknown macro; to run a job once when the script starts, use submit");
    else if (accept(&text, "rate("))
        cron_explain(problem, "for AWS's rate, use every_rate(\"%.*s\", ...)",
                     QUOTE(before_bracket(text)));
    else if (accept(&text, "cron("))
        suggest_seven_fields(before_bracket(text), problem);
    else
        return false;
    return true;
}

void cron_dialects_explain_hash(struct scanner word, char *problem) {
    if (!accept(&word, "h")) return;
    if (peek(&word) == '/')
        cron_explain(problem, ". In place of Jenkins's H, write \"*%.*s\"", QUOTE(word));
    else if (is_over(&word) || peek(&word) == '(')
        cron_explain(problem, ". In place of Jenkins's H, write a number or a range");
    else
        return;
    cron_explain(problem, ", and spread the starts with the option jitter");
}

/* AWS's two day fields are where our hour and month are, and it needs ? in one of them. */
void cron_dialects_explain_year(struct scanner text, const struct scanner *words, char *problem) {
    struct scanner last = words[WEEKDAY];
    int year;
    bool ends_in_year = scan_integer(&last, &year) && year >= CRON_FIRST_YEAR;
    if (!ends_in_year && !is_exactly(words[HOUR], "?") && !is_exactly(words[MONTH], "?")) return;
    cron_explain(problem, ". ");
    suggest_seven_fields(text, problem);
}

/* ---- What is taken, with a warning ---- */

/* Writes the day-of-week field with names, in quotes. */
static void spell_weekdays(const struct cron *cron, char *problem) {
    static const char *const NAMES[] = {"SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"};
    unsigned weekly = ~0U, items = 0;
    for (int week = 0; week < CRON_WEEKS; week++) weekly &= cron->weekdays[week];
    for (int day = 0; day < 7; day++) {
        if (weekly >> day & 1) {
            cron_explain(problem, "%c%s", items++ ? ',' : '"', NAMES[day]);
            int first = day;
            while (weekly >> (day + 1) & 1) day++;
            if (day > first) cron_explain(problem, "-%s", NAMES[day]);
            continue;
        }
        for (int week = 0; week < CRON_WEEKS; week++)
            if (cron->weekdays[week] >> day & 1)
                cron_explain(problem, "%c%s#%d", items++ ? ',' : '"', NAMES[day], week + 1);
        if (cron->last_weekdays >> day & 1)
            cron_explain(problem, "%c%sL", items++ ? ',' : '"', NAMES[day]);
    }
    cron_explain(problem, "\"");
}

static bool explain_weekday_numbers(struct scanner word, const struct cron *cron, char *problem) {
    struct cron quartz = {0};
    char unused[CRON_PROBLEM_SIZE];
    if (cron_field_read(word, QUARTZ_WEEKDAY, &quartz, unused) != CRON_VALID ||
        (quartz.last_weekdays == cron->last_weekdays &&
         memcmp(quartz.weekdays, cron->weekdays, CRON_WEEKS) == 0))
        return false;
    cron_explain(problem, "day-of-week \"%.*s\" is read as ", QUOTE(word));
    spell_weekdays(cron, problem);
    cron_explain(problem, ", but Quartz and AWS count from Sunday as 1, and read it as ");
    spell_weekdays(&quartz, problem);
    cron_explain(problem, ". Write the one that you mean");
    return true;
}

static void explain_either_day(const struct scanner *words, const struct cron *cron,
                               char *problem) {
    cron_explain(problem, "it fires on days that match either day field, but in Spring both must "
                          "match. For either, ");
    if (cron->seconds == 1 && !cron->has_years) {
        struct scanner five = {words[MINUTE].at, words[WEEKDAY].end};
        cron_explain(problem, "write five fields: \"%.*s\"", QUOTE(five));
    } else {
        cron_explain(problem, "make two jobs: one with day-of-week \"?\", and one with "
                              "day-of-month \"?\" and day-of-week ");
        spell_weekdays(cron, problem);
    }
    cron_explain(problem, ". For both, write day-of-month \"?\" and a form like \"MON#1\", the "
                          "first Monday, or test the date in the job");
}

bool cron_dialects_explain_ambiguity(const struct scanner *words, const struct cron *cron,
                                     char *problem) {
    if (is_exactly(words[DAY], "?")) return explain_weekday_numbers(words[WEEKDAY], cron, problem);
    if (!cron->both_day_fields) explain_either_day(words, cron, problem);
    return !cron->both_day_fields;
}

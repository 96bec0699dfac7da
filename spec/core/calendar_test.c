/* The cron dialect, dates and times as text, on examples. */
#include "core/calendar/cron.h"
#include "core/calendar/iso8601.h"
#include "testing.h"

#include <string.h>
#include <time.h>

static struct zone_cache *zone_cache;

static epoch_seconds instant_of(const char *text, struct zone *zone) {
    epoch_micros time = 0;
    assert_null(iso8601_parse(text, strlen(text), zone, &time));
    return floor_divide(time, CIVIL_MICROS);
}

/* `expected` may stop short of the whole text. NULL means never. */
static void assert_next(const char *expression, const char *zone_name, const char *after,
                        const char *expected) {
    struct cron cron;
    char problem[CRON_PROBLEM_SIZE], text[ISO8601_SIZE];
    struct zone *zone = zone_cache_find(zone_cache, zone_name);
    if (!cron_parse(expression, strlen(expression), &cron, problem)) fail_msg("%s", problem);
    epoch_seconds next = cron_next(&cron, zone, instant_of(after, zone));
    assert_int_equal(next == CIVIL_NEVER, expected == NULL);
    if (!expected) return;
    iso8601_format(next, zone, text);
    text[strlen(expected)] = '\0';
    assert_string_equal(text, expected);
}

TEST(dates_agree_with_libc) {
    for (int64_t days = CIVIL_FIRST / CIVIL_DAY - 2; days <= CIVIL_LAST / CIVIL_DAY + 2; days++) {
        struct date date = civil_date(days);
        struct tm fields;
        gmtime_r(&(time_t){days * CIVIL_DAY}, &fields);
        if (date.year != fields.tm_year + 1900 || date.month != fields.tm_mon + 1 ||
            date.day != fields.tm_mday || civil_weekday(days) != fields.tm_wday ||
            civil_days(date) != days)
            fail_msg("day %lld", (long long)days);
    }
}

TEST(the_dialect_is_understood) {
    static const char *const EXAMPLES[][2] = {
        {"*/20 * * * * *", "2031-01-01T12:00:20"},
        {" 5,10-20/5\t13  * * * \n", "2031-01-01T13:05"},
        {"*/60 * * * *", "2031-01-01T13:00"},
        {"0 0 12 1/1 * ? *", "2031-01-02T12:00"},
        {"0 0 0 1 1 ? 2020,2040-2050/5", "2040-01-01"},
        {"0 * * 29 2 ? 2197-2199,2196", "2196-02-29"},
        {"CRON_TZ=UTC @daily", "2031-01-02"},
        {"0 22-2 * * *", "2031-01-01T22:00"},
        {"0 0 ? March Sunday", "2031-03-02"},
        {"0 0 * * FRI-SUN", "2031-01-03"},
        {"0 0 * * 7", "2031-01-05"},
        {"0 0 L feb *", "2031-02-28"},
        {"0 0 LW 5 *", "2031-05-30"},
        {"0 0 1W 2 *", "2031-02-03"},
        {"0 0 31W 2-3 *", "2031-03-31"},
        {"0 0 * * 2L", "2031-01-28"},
        {"0 0 * * mon#5", "2031-03-31"},
        {"0 0 20 * MON", "2031-01-06"},
        {"0 0 */10 * MON", "2031-03-31"},
        {"@Weekly", "2031-01-05"},
    };
    for (size_t i = 0; i < COUNT(EXAMPLES); i++)
        assert_next(EXAMPLES[i][0], "UTC", "2031-01-01 12:00", EXAMPLES[i][1]);
}

TEST(a_refusal_names_the_field) {
    static const char *const EXAMPLES[][2] = {
        {"75 * * * * *", "bad second"},
        {"3/0 * * * *", "bad minute"},
        {"0 ? * * *", "bad hour"},
        {"0 0 3,9W * *", "bad day-of-month"},
        {"0 0 * sept *", "bad month"},
        {"0 0 * * TUE#9", "bad day-of-week"},
        {"0 0 31 jun,sep *", "never fires"},
        {"@daily 3", "unknown macro"},
        {"0 0 * * * * 2031 1", "5 fields"},
        {"0 0 * * * * 1969", "bad year"},
        {"0 0 * * * * 2031-2030", "earlier year"},
        {"TZ= 0 0 * * *", "expected a zone"},
        {" ", "5 fields"},
    };
    for (size_t i = 0; i < COUNT(EXAMPLES); i++) {
        struct cron cron;
        char problem[CRON_PROBLEM_SIZE];
        assert_false(cron_parse(EXAMPLES[i][0], strlen(EXAMPLES[i][0]), &cron, problem));
        if (!strstr(problem, EXAMPLES[i][1])) fail_msg("%s: %s", EXAMPLES[i][0], problem);
    }
}

TEST(the_search_reaches_far_and_ends) {
    assert_next("0 0 29 2 */7", "UTC", "2088-03-01", "2128-02-29");
    assert_next("* 2 8-14 3 */7", "America/New_York", "2031-01-01", NULL);
    assert_next("@yearly", "UTC", "9999-06-01", NULL);
    assert_next("0 * * * * * 2199", "Europe/Berlin", "0001-01-01 12:00", "2199-01-01T00:00");
    assert_next("0 * * * * * 2030", "Europe/Berlin", "2030-12-31 23:59", NULL);
    assert_next("0 0 0 * * * 2030", "Europe/Berlin", "2030-12-31 00:00", NULL);
    assert_next("0 */30 2 26 10 ? 2031", "Europe/Berlin", "2031-10-26 02:30",
                "2031-10-26T02:00:00+01");
}

TEST(ireland_keeps_its_seasons) {
    assert_next("0 12 1 1 *", "Europe/Dublin", "2050-06-01", "2051-01-01T12:00:00+00:00");
    assert_next("0 12 1 7 *", "Europe/Dublin", "2050-06-01", "2050-07-01T12:00:00+01:00");
    assert_next("0 12 1 7 *", "Europe/Dublin", "7050-06-01", "7050-07-01T12:00:00+01:00");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dates_agree_with_libc),
        cmocka_unit_test(the_dialect_is_understood),
        cmocka_unit_test(a_refusal_names_the_field),
        cmocka_unit_test(the_search_reaches_far_and_ends),
        cmocka_unit_test(ireland_keeps_its_seasons),
    };
    zone_cache = zone_cache_new();
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    zone_cache_free(zone_cache);
    return failures;
}

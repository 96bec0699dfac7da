/* Durations are read as people type them, and refused with a reason when unclear. */
#include "testing.h"

#include <string.h>

#define MS LSCHED_MILLISECOND
#define SECOND LSCHED_SECOND
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

static void reads(const char *text, lsched_nanos expected) {
    lsched_nanos duration = -1;
    const char *problem = lsched_parse_duration(text, strlen(text), &duration);
    if (problem) fail_msg("\"%s\" was refused: %s", text, problem);
    if (duration != expected) fail_msg("\"%s\" was read as %lld ns", text, (long long)duration);
}

static void refuses(const char *text, const char *reason) {
    lsched_nanos duration = 7;
    const char *problem = lsched_parse_duration(text, strlen(text), &duration);
    if (!problem || !strstr(problem, reason))
        fail_msg("\"%s\" gave: %s", text, problem ? problem : "no refusal");
    assert_int_equal(duration, 7);
}

TEST(reads_each_unit) {
    reads("7ns", 7);
    reads("250us", 250 * LSCHED_MICROSECOND);
    reads("250\u00b5s", 250 * LSCHED_MICROSECOND);
    reads("250\u03bcs", 250 * LSCHED_MICROSECOND);
    reads("500ms", 500 * MS);
    reads("10s", 10 * SECOND);
    reads("5m", 5 * MINUTE);
    reads("2h", 2 * HOUR);
    reads("3d", 3 * DAY);
    reads("2w", 14 * DAY);
}

TEST(reads_words_in_any_case) {
    reads("5 min", 5 * MINUTE);
    reads("2 Days", 2 * DAY);
    reads("1 HOUR", HOUR);
    reads("20 milliseconds", 20 * MS);
    reads("3 secs", 3 * SECOND);
}

TEST(reads_a_bare_number_as_seconds) {
    reads("30", 30 * SECOND);
    reads("0", 0);
    reads("0.25 ", 250 * MS);
}

TEST(reads_fractions_and_signs) {
    reads("1.5s", 1500 * MS);
    reads(".5h", 30 * MINUTE);
    reads("0.3s", 300 * MS);
    reads("1.000000001s", SECOND + 1);
    reads("+2s", 2 * SECOND);
    reads("-1m30s", -90 * SECOND);
}

TEST(adds_up_several_terms) {
    reads("1h30m", 90 * MINUTE);
    reads("1h 30m 15s", 90 * MINUTE + 15 * SECOND);
    reads("1 day, 2 hours and 3 minutes", DAY + 2 * HOUR + 3 * MINUTE);
    reads("200d 1ns", 200 * DAY + 1);
}

TEST(reads_iso_8601) {
    reads("PT5M", 5 * MINUTE);
    reads("pt1h30m", 90 * MINUTE);
    reads("P1D", DAY);
    reads("P1W", 7 * DAY);
    reads("PT0.5S", 500 * MS);
    reads("PT0,5S", 500 * MS);
    reads(" -P1DT2H3M4S\r\n", -(DAY + 2 * HOUR + 3 * MINUTE + 4 * SECOND));
    reads("P0Y0M2DT0H", 2 * DAY);
    reads("P99999999999999999999W", LSCHED_NEVER);
}

TEST(refuses_broken_iso_8601) {
    const char *texts[] = {"P", "PT", "P1DT", "PT5", "P1H", "PT1D", "PT1S1M", "PT1M1M", "PT5M 3s"};
    for (size_t i = 0; i < COUNT(texts); i++) refuses(texts[i], "expected ISO 8601");
}

TEST(ignores_what_comes_with_pasted_text) {
    reads(" \t5s\r\n", 5 * SECOND);
    reads("5\u00a0min\u00a0", 5 * MINUTE);
    reads("\ufeff5s", 5 * SECOND);
}

TEST(saturates) {
    reads("99999999999999999999999 weeks", LSCHED_NEVER);
    reads("15000w 9000d", LSCHED_NEVER);
    reads("-99999999999999999999999", -LSCHED_NEVER);
}

TEST(reads_exactly_the_length_given) {
    lsched_nanos duration;
    assert_null(lsched_parse_duration("5ms", 2, &duration));
    assert_int_equal(duration, 5 * MINUTE);
    assert_non_null(lsched_parse_duration("5s\0", 3, &duration));
}

TEST(refuses_text_without_a_number) {
    const char *texts[] = {"", "  ", "s", "soon", ".", "-", "--1s", "nan", "inf", "1h -5m", "5s!"};
    for (size_t i = 0; i < COUNT(texts); i++) refuses(texts[i], "expected a number");
}

TEST(refuses_unknown_units) {
    const char *texts[] = {"5x", "5 mi", "1e3", "0x10", "1 000", "1.2.3s", "5 millisecondsandmore"};
    for (size_t i = 0; i < COUNT(texts); i++) refuses(texts[i], "the units are");
}

TEST(refuses_months_and_years) {
    refuses("1 month", "no fixed length");
    refuses("P1Y", "no fixed length");
    refuses("P5M", "PT5M");
    refuses("2y", "no fixed length");
}

TEST(refuses_ambiguous_text) {
    refuses("1,5s", "comma");
    refuses("1:30", "colon");
    refuses("1h30", "needs a unit");
    refuses("30m1h", "largest first");
    refuses("1s 1s", "each unit once");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_each_unit),
        cmocka_unit_test(reads_words_in_any_case),
        cmocka_unit_test(reads_a_bare_number_as_seconds),
        cmocka_unit_test(reads_fractions_and_signs),
        cmocka_unit_test(adds_up_several_terms),
        cmocka_unit_test(reads_iso_8601),
        cmocka_unit_test(refuses_broken_iso_8601),
        cmocka_unit_test(ignores_what_comes_with_pasted_text),
        cmocka_unit_test(saturates),
        cmocka_unit_test(reads_exactly_the_length_given),
        cmocka_unit_test(refuses_text_without_a_number),
        cmocka_unit_test(refuses_unknown_units),
        cmocka_unit_test(refuses_months_and_years),
        cmocka_unit_test(refuses_ambiguous_text),
    };
    return cmocka_run_group_tests_name("duration", tests, NULL, NULL);
}

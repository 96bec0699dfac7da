/* The local zone agrees with libc's, whatever form TZ has. */
#include "core/calendar/zone.h"
#include "testing.h"

#include <stdio.h>
#include <time.h>

#define YEAR (CIVIL_CYCLE_DAYS * CIVIL_DAY / 400)

static uint64_t seed = 1;

static int below(int bound) {
    return (int)random_below(&seed, (uint64_t)bound);
}

static void assert_offset(const char *setting, epoch_seconds instant, long ours) {
    struct tm fields;
    long theirs = localtime_r(&(time_t){instant}, &fields)->tm_gmtoff;
    if (ours != theirs)
        fail_msg("TZ=%s at %lld: %ld, but libc says %ld", setting, (long long)instant, ours,
                 theirs);
}

/* Each span is tried at both ends and in between, for five years from `year`. */
static void assert_agrees(const char *setting, int year) {
    setenv("TZ", setting, true);
    tzset();
    struct zone_cache *zone_cache = zone_cache_new();
    struct zone *zone = zone_cache_find(zone_cache, NULL);
    if (!zone) fail_msg("TZ=%s is refused", setting);
    epoch_seconds from = (year - 1970) * YEAR, until = from + 5 * YEAR;
    while (from < until) {
        struct span span = zone_span(zone, from);
        epoch_seconds end = span.end < until ? span.end : until;
        for (; from < end; from += 9 * CIVIL_DAY) assert_offset(setting, from, span.offset);
        assert_offset(setting, end - 1, span.offset);
        from = end;
    }
    zone_cache_free(zone_cache);
}

TEST(known_settings_agree_with_libc) {
    static const char *const SETTINGS[] = {
        "IST-1GMT0,M10.5.0,M3.5.0/1",
        ":IST-1GMT0,M10.5.0,M3.5.0/1",
        "GMT0BST,M3.5.0/1,M10.5.0",
        "<-01>1<+00>,M3.5.0/0,M10.5.0/1",
        "<-02>2<-01>,M3.5.0/-1,M10.5.0/0",
        "<+00>0<+02>-2,M3.5.0/1,M10.5.0/3",
        "<+1030>-10:30<+11>-11,M10.1.0,M4.1.0",
        "EET-2EEST,M3.4.4/50,M10.4.4/50",
        "EST5EDT,0/0,J365/25",
        "cet-1cest,M3.5.0,M10.5.0/3",
        "AAA3BBB,M4.1.0",
        "JST-9",
        "UTC+2",
        "<+0545>-5:45",
        "UTC0",
        "",
        ":",
        "EST5EDT",
        "Europe/Dublin",
        ":America/Nuuk",
        "./Asia/Tokyo",
        "/usr/share/zoneinfo/Asia/Gaza",
        ":/usr/share/zoneinfo/Australia/Lord_Howe",
    };
    for (size_t i = 0; i < COUNT(SETTINGS); i++)
        for (int year = 1975; year < 3500; year += year < 2100 ? 5 : 333)
            assert_agrees(SETTINGS[i], year);
}

static void invent_time(char **at, int hours) {
    *at += sprintf(*at, "%s%d", (const char *[]){"", "+", "-"}[below(3)], below(hours + 1));
    for (int parts = below(3); parts > 0; parts--) *at += sprintf(*at, ":%02d", below(60));
}

static void invent_change(char **at) {
    int form = below(3), month = 1 + below(12), week = 1 + below(5);
    if (form == 0) *at += sprintf(*at, ",M%d.%d.%d", month, week, below(7));
    if (form == 1) *at += sprintf(*at, ",J%d", 1 + below(365));
    if (form == 2) *at += sprintf(*at, ",%d", below(366));
    if (below(3) == 0) return;
    *at += sprintf(*at, "/");
    int hours = below(2) ? 3 : 167;
    if (below(2))
        *at += sprintf(*at, "-%d:30", below(hours));
    else
        *at += sprintf(*at, "%d", below(hours));
}

TEST(invented_rules_agree_with_libc) {
    for (int i = 0; i < 3000; i++) {
        char setting[128], *at = setting;
        at += sprintf(at, "%s", below(2) ? "STD" : ":<+1a>");
        invent_time(&at, below(2) ? 1 : 24);
        at += sprintf(at, "%s", below(2) ? "Summer" : "<-03>");
        if (below(2)) invent_time(&at, below(2) ? 1 : 24);
        invent_change(&at);
        invent_change(&at);
        assert_agrees(setting, 1972 + below(below(2) ? 150 : 8000));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_settings_agree_with_libc),
        cmocka_unit_test(invented_rules_agree_with_libc),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

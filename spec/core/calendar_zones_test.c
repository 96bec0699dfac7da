/* In every installed zone, around its clock changes, the search agrees with a cron that wakes each
 * minute and asks libc for the time. SEED in the environment chooses other cases. */
#include "core/calendar/cron.h"
#include "testing.h"

#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define FOLDER "/usr/share/zoneinfo/"
#define YEAR (CIVIL_CYCLE_DAYS * CIVIL_DAY / 400)

enum { MINUTES = 2 * 26 * 60, EXPRESSIONS = 8, ANY = -1 };

/* Past rules, today's, those beyond the zone files' lists, and those beyond GLib's. */
static const struct era {
    int first_year, years;
} ERAS[] = {{1973, 25}, {1998, 25}, {2023, 14}, {2038, 60}, {2799, 1}, {3000, 6000}};

static uint64_t seed = 1;
static int zones_seen, changes_seen;

/* The same schedule twice over: as text, and as rules that share no code with the parser. */
struct schedule {
    char text[64];
    int minute, minute_step, hour, hour_step, weekday;
    bool fixed_time;
};

struct window {
    epoch_seconds start;
    local_seconds readings[MINUTES];
};

static long offset_at(epoch_seconds instant) {
    struct tm fields;
    return localtime_r(&(time_t){instant}, &fields)->tm_gmtoff;
}

/* The first change within five years, to the minute; or `from`. */
static epoch_seconds change_after(epoch_seconds from) {
    long offset = offset_at(from);
    epoch_seconds low = from, high = from;
    while (offset_at(high += 20 * CIVIL_DAY) == offset)
        if ((low = high) > from + 5 * YEAR) return from;
    while (high - low > 60) {
        epoch_seconds middle = (low + high) / 120 * 60;
        *(offset_at(middle) == offset ? &low : &high) = middle;
    }
    changes_seen++;
    return high;
}

static int below(int bound) {
    return (int)random_below(&seed, (uint64_t)bound);
}

/* Writes a star and a step, a value and a step, or a value. True for the first. */
static bool invent_field(char *text, int size, int *first, int *step) {
    int form = below(3);
    *step = form == 2 ? size : 1 + below(size / 2);
    if (form == 0) *first = 0;
    int length = form == 0 ? snprintf(text, 16, "*") : snprintf(text, 16, "%d", *first);
    if (form != 2) snprintf(text + length, 8, "/%d", *step);
    return form == 0;
}

static struct schedule invent(local_seconds near) {
    struct schedule schedule = {.minute = below(2) ? below(60) : 15 * below(4),
                                .hour = (int)((near / CIVIL_HOUR + below(4) - 1) % 24),
                                .weekday = below(4) ? ANY : (int)((near / CIVIL_DAY + 4) % 7)};
    char minute[16], hour[16];
    bool starred = invent_field(minute, 60, &schedule.minute, &schedule.minute_step);
    starred |= invent_field(hour, 24, &schedule.hour, &schedule.hour_step);
    schedule.fixed_time = !starred && !(schedule.hour == 0 && schedule.hour_step == 1);
    snprintf(schedule.text, sizeof schedule.text, "%s %s * * %c", minute, hour,
             schedule.weekday == ANY ? '*' : '0' + schedule.weekday);
    return schedule;
}

static bool matches(const struct schedule *schedule, local_seconds reading) {
    int minute = (int)(reading / 60 % 60) - schedule->minute;
    int hour = (int)(reading / CIVIL_HOUR % 24) - schedule->hour;
    return minute >= 0 && minute % schedule->minute_step == 0 && hour >= 0 &&
           hour % schedule->hour_step == 0 &&
           (schedule->weekday == ANY || schedule->weekday == (reading / CIVIL_DAY + 4) % 7);
}

static void compare(struct zone *zone, const struct window *window) {
    struct schedule schedule = invent(window->readings[MINUTES / 2 - 1]);
    struct cron cron;
    char problem[CRON_PROBLEM_SIZE];
    assert_true(cron_parse(schedule.text, strlen(schedule.text), &cron, problem));

    epoch_seconds next = cron_next(&cron, zone, window->start);
    local_seconds handled = window->readings[0];
    for (int i = 1; i < MINUTES; i++) {
        epoch_seconds instant = window->start + INT64_C(60) * i;
        bool fires = !schedule.fixed_time && matches(&schedule, window->readings[i]);
        while (schedule.fixed_time && handled < window->readings[i])
            fires |= matches(&schedule, handled += 60);
        if (fires ? next != instant : next <= instant)
            fail_msg("\"%s\" in %s: %s at %lld, but the search says %lld", schedule.text,
                     zone_name(zone), fires ? "fires" : "does not fire", (long long)instant,
                     (long long)next);
        /* It must not matter where between two fire times a search begins. */
        if (fires || below(40) == 0) next = cron_next(&cron, zone, instant + below(60));
    }
}

static void check_era(struct zone *zone, struct era era) {
    static struct window window;
    epoch_seconds from = (era.first_year - 1970 + below(era.years)) * YEAR + below(365) * CIVIL_DAY;
    window.start = change_after(from / 60 * 60) - INT64_C(30) * MINUTES;
    for (int i = 0; i < MINUTES; i++) {
        epoch_seconds instant = window.start + INT64_C(60) * i;
        window.readings[i] = instant + offset_at(instant);
    }
    for (int i = 0; i < EXPRESSIONS; i++) compare(zone, &window);
}

static bool is_zone_file(const char *path) {
    char magic[4] = "";
    FILE *file = fopen(path, "rb");
    bool is_zone = file && fread(magic, 1, 4, file) == 4 && memcmp(magic, "TZif", 4) == 0;
    if (file) fclose(file);
    return is_zone;
}

/* Links are other names for these files, and the zones in right/ count leap seconds. */
static int visit(const char *path, const struct stat *status, int type, struct FTW *where) {
    (void)status, (void)where;
    if (type != FTW_F || strstr(path, "/right/") || !is_zone_file(path)) return 0;
    const char *name = path + strlen(FOLDER);
    struct zone_cache *zone_cache = zone_cache_new();
    struct zone *zone = zone_cache_find(zone_cache, name);
    if (!zone) fail_msg("cannot open %s", name);
    setenv("TZ", name, true);
    tzset();
    for (size_t i = 0; i < COUNT(ERAS); i++) check_era(zone, ERAS[i]);
    zone_cache_free(zone_cache);
    zones_seen++;
    return 0;
}

TEST(every_zone_agrees_with_a_search_by_the_minute) {
    const char *chosen = getenv("SEED");
    if (chosen) seed = strtoull(chosen, NULL, 10);
    assert_int_equal(nftw(FOLDER, visit, 8, FTW_PHYS), 0);
    assert_true(zones_seen > 300 && changes_seen > zones_seen);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_zone_agrees_with_a_search_by_the_minute),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

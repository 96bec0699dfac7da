/* The calendar's search as a contestant. apscheduler_peer.py does the same work. */
#include "core/base/nanos.h"
#include "core/calendar/cron.h"

#include <stdio.h>
#include <string.h>

enum { STEPS = 500, PASSES = 200 };
#define START INT64_C(1767225600)

/* Where each walk must end. They avoid what APScheduler gets wrong: the hours in which clocks
 * change, and summer time after 2037. */
static const struct walk {
    const char *expression;
    epoch_seconds end;
} WALKS[] = {
    {"*/5 * * * *", 1767375600},
    {"30 4 * * *", 1810369800},
    {"0 9-17 * * mon-fri", 1773939600},
    {"0 12 1,8,15,22 * *", 2095084800},
};
enum { WALK_COUNT = sizeof WALKS / sizeof *WALKS };

static bool walk_all(const struct cron *crons, struct zone *zone) {
    for (int i = 0; i < WALK_COUNT; i++) {
        epoch_seconds instant = START;
        for (int step = 0; step < STEPS; step++) instant = cron_next(&crons[i], zone, instant);
        if (instant != WALKS[i].end) return false;
    }
    return true;
}

int main(void) {
    struct zone_cache *zone_cache = zone_cache_new();
    struct zone *zone = zone_cache_find(zone_cache, "America/New_York");
    struct cron crons[WALK_COUNT];
    char problem[CRON_PROBLEM_SIZE];
    bool right = zone;
    for (int i = 0; right && i < WALK_COUNT; i++)
        right = cron_parse(WALKS[i].expression, strlen(WALKS[i].expression), &crons[i], problem);

    lsched_nanos start = nanos_now();
    for (int pass = 0; right && pass < PASSES; pass++) right = walk_all(crons, zone);
    double seconds = nanos_to_seconds(nanos_now() - start);
    zone_cache_free(zone_cache);
    if (right) printf("thousand_per_s=%.3f\n", PASSES * WALK_COUNT * STEPS / seconds / 1e3);
    return !right;
}

#include "recurrence.h"

#include "../timing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* As for tasks in memory. */
#define STILL_ON_TIME (60 * CIVIL_MICROS)

const char *const RECURRENCE_MISSED[] = {"all", "once", "skip", NULL};

/* A local zone that is given by a file or a rule has a name that finds nothing. */
static struct zone *find_zone(struct calendar calendar, const char *name) {
    struct zone *zone = calendar.module->atlas_find(calendar.atlas, name);
    if (zone) return zone;
    zone = calendar.module->atlas_find(calendar.atlas, NULL);
    return zone && strcmp(calendar.module->zone_name(zone), name) == 0 ? zone : NULL;
}

bool recurrence_parse(const char *schedule, struct calendar calendar,
                      struct recurrence *recurrence) {
    char kind[16], missed[8], word[256], problem[CRON_PROBLEM_SIZE];
    int used;
    if (sscanf(schedule, "%15s %7s %255s%n", kind, missed, word, &used) != 3) return false;
    *recurrence = (struct recurrence){.kind = LSCHED_FIXED_RATE};
    while (strcmp(RECURRENCE_MISSED[recurrence->missed], missed) != 0)
        if (!RECURRENCE_MISSED[++recurrence->missed]) return false;

    if (strcmp(kind, "cron") == 0) {
        const char *expression = recurrence->expression =
            schedule + used + strspn(schedule + used, " ");
        return (recurrence->module = calendar.module) &&
               (recurrence->zone = find_zone(calendar, word)) &&
               calendar.module->cron_parse(expression, strlen(expression), &recurrence->cron,
                                           problem);
    }
    if (strcmp(kind, "every_delay") == 0)
        recurrence->kind = LSCHED_FIXED_DELAY;
    else if (strcmp(kind, "every_rate") != 0)
        return false;
    return (recurrence->period = strtoll(word, NULL, 10)) > 0;
}

epoch_micros recurrence_after(const struct recurrence *recurrence, epoch_micros time) {
    if (!recurrence->module)
        return time > CIVIL_NEVER - recurrence->period ? CIVIL_NEVER : time + recurrence->period;
    epoch_seconds after = floor_divide(time, CIVIL_MICROS);
    if (after < CIVIL_FIRST || after > CIVIL_LAST) return CIVIL_NEVER;
    epoch_seconds next = recurrence->module->cron_next(&recurrence->cron, recurrence->zone, after);
    return next == CIVIL_NEVER ? next : next * CIVIL_MICROS;
}

epoch_micros recurrence_next(const struct recurrence *recurrence, epoch_micros slot,
                             epoch_micros started, epoch_micros now) {
    if (recurrence->module) {
        epoch_micros served[] = {slot, started, now}; /* by enum lsched_missed */
        epoch_micros time = served[recurrence->missed];
        return recurrence_after(recurrence, time > slot ? time : slot);
    }
    /* Its arithmetic suits any unit. */
    struct timing timing = {recurrence->kind, recurrence->missed, recurrence->period, .slot = slot};
    timing_advance(&timing, started, now, 0);
    return timing.slot;
}

bool recurrence_skips(const struct recurrence *recurrence, epoch_micros slot, epoch_micros now) {
    if (recurrence->missed != LSCHED_MISSED_SKIP) return false;
    return slot < now - STILL_ON_TIME || recurrence_after(recurrence, slot) <= now;
}

#include "core/queue/recurrence.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const RECURRENCE_MISSED[] = {"all", "once", "skip", NULL};

/* A local zone that is given by a file or a rule has a name that finds nothing. */
static struct zone *find_zone(struct calendar calendar, const char *name) {
    struct zone *zone = calendar.module->zone_cache_find(calendar.zone_cache, name);
    if (zone) return zone;
    zone = calendar.module->zone_cache_find(calendar.zone_cache, NULL);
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
        struct cron_schedule *cron = &recurrence->calendar;
        recurrence->kind = LSCHED_RECURRING;
        cron->expression = schedule + used + strspn(schedule + used, " ");
        return (cron->module = calendar.module) && (cron->zone = find_zone(calendar, word)) &&
               cron->module->cron_parse(cron->expression, strlen(cron->expression), &cron->cron,
                                        problem) != CRON_INVALID;
    }
    if (strcmp(kind, "every_delay") == 0)
        recurrence->kind = LSCHED_FIXED_DELAY;
    else if (strcmp(kind, "every_rate") != 0)
        return false;
    return (recurrence->period = strtoll(word, NULL, 10)) > 0;
}

static struct slots slots_of(const struct recurrence *recurrence) {
    struct slots slots = cron_schedule_slots(&recurrence->calendar, recurrence->missed, 0);
    slots.period = recurrence->period;
    return slots;
}

epoch_micros recurrence_after(const struct recurrence *recurrence, epoch_micros time) {
    struct slots slots = slots_of(recurrence);
    return slots_next(&slots, time);
}

epoch_micros recurrence_next(const struct recurrence *recurrence, epoch_micros slot,
                             epoch_micros started, epoch_micros now, uint64_t *missed) {
    struct slots slots = slots_of(recurrence);
    if (recurrence->kind == LSCHED_FIXED_DELAY) return slots_next(&slots, now);
    return missed_catch_up(&slots, slots_next(&slots, slot), started, now, missed);
}

bool recurrence_skips(const struct recurrence *recurrence, epoch_micros slot, epoch_micros now) {
    struct slots slots = slots_of(recurrence);
    return missed_skips(&slots, slot, now);
}

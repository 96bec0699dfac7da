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

bool recurrence_split(const char *schedule, struct recurrence_text *text) {
    int used;
    if (sscanf(schedule, "%15s %7s %255s%n", text->kind, text->missed, text->word, &used) != 3)
        return false;
    text->rest = schedule + used + strspn(schedule + used, " ");
    return true;
}

bool recurrence_parse(const char *schedule, struct calendar calendar,
                      struct recurrence *recurrence) {
    char problem[CRON_PROBLEM_SIZE];
    struct recurrence_text text;
    if (!recurrence_split(schedule, &text)) return false;
    *recurrence = (struct recurrence){.kind = LSCHED_FIXED_RATE};
    while (strcmp(RECURRENCE_MISSED[recurrence->missed], text.missed) != 0)
        if (!RECURRENCE_MISSED[++recurrence->missed]) return false;

    if (strcmp(text.kind, "cron") == 0) {
        struct cron_schedule *cron = &recurrence->calendar;
        recurrence->kind = LSCHED_RECURRING;
        cron->expression = text.rest;
        return (cron->module = calendar.module) && (cron->zone = find_zone(calendar, text.word)) &&
               cron->module->cron_parse(cron->expression, strlen(cron->expression), &cron->cron,
                                        problem) != CRON_INVALID;
    }
    if (strcmp(text.kind, "every_delay") == 0)
        recurrence->kind = LSCHED_FIXED_DELAY;
    else if (strcmp(text.kind, "every_rate") != 0)
        return false;
    return (recurrence->period = strtoll(text.word, NULL, 10)) > 0;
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

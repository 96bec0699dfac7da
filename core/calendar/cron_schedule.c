#include "core/calendar/cron_schedule.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SAY(...) snprintf(problem, CALENDAR_PROBLEM_SIZE, __VA_ARGS__)

const struct plugin CALENDAR_PLUGIN = {CALENDAR_MODULE_NAME, CALENDAR_MODULE_SYMBOL, "calendar",
                                       "GLib", "libglib2.0-dev"};

struct zone *calendar_find_zone(struct calendar calendar, const char *name, size_t length,
                                char problem[CALENDAR_PROBLEM_SIZE]) {
    char copy[CALENDAR_PROBLEM_SIZE / 2];
    snprintf(copy, sizeof copy, "%.*s", (int)(length < sizeof copy ? length : sizeof copy),
             name ? name : "");
    struct zone *zone =
        strlen(copy) == length
            ? calendar.module->zone_cache_find(calendar.zone_cache, name ? copy : NULL)
            : NULL;
    if (zone) return zone;
    const char *setting = getenv("TZ");
    if (name)
        SAY("unknown time zone \"%s\": expected a name from the tzdata package such as "
            "\"Europe/Berlin\", an offset such as \"+02:00\", or a POSIX rule with its dates",
            copy);
    else
        SAY("unknown local time zone \"%.400s\": correct TZ, or name a zone",
            setting ? setting : "/etc/localtime");
    return NULL;
}

enum schedule_verdict cron_schedule_read(struct cron_schedule *schedule, size_t length,
                                         struct calendar calendar,
                                         char problem[CALENDAR_PROBLEM_SIZE]) {
    const struct calendar_module *module = schedule->module = calendar.module;
    const char *text = schedule->expression;
    const struct cron *cron = &schedule->cron;
    char why[CRON_PROBLEM_SIZE];
    enum cron_verdict verdict = module->cron_parse(text, length, &schedule->cron, why);
    if (verdict != CRON_VALID)
        SAY("the expression \"%.400s\" is %s: %s", text,
            verdict == CRON_AMBIGUOUS ? "ambiguous" : "not valid", why);
    if (verdict < CRON_AMBIGUOUS) return SCHEDULE_REFUSED;

    const struct zone *given = schedule->zone;
    if (cron->zone_length || !given)
        schedule->zone = calendar_find_zone(
            calendar, cron->zone_length ? text + cron->zone_at : NULL, cron->zone_length, problem);
    if (!schedule->zone) return SCHEDULE_REFUSED;
    const char *name = module->zone_name(schedule->zone);
    if (!given || strcmp(name, module->zone_name(given)) == 0)
        return verdict == CRON_VALID ? SCHEDULE_SOUND : SCHEDULE_DOUBTFUL;
    SAY("the expression \"%.400s\" is in %s, but the option tz is %s; give only one zone", text,
        name, module->zone_name(given));
    return SCHEDULE_REFUSED;
}

enum schedule_verdict cron_schedule_check_fires(const struct cron_schedule *schedule,
                                                epoch_seconds now,
                                                char problem[CALENDAR_PROBLEM_SIZE]) {
    const struct calendar_module *module = schedule->module;
    const struct cron *cron = &schedule->cron;
    if (now <= CIVIL_LAST && module->cron_next(cron, schedule->zone, now) != CIVIL_NEVER)
        return SCHEDULE_SOUND;
    if (cron->has_years && module->cron_next(cron, schedule->zone, -2 * CIVIL_DAY) != CIVIL_NEVER) {
        SAY("the expression \"%.400s\" fires no more: its last time has passed",
            schedule->expression);
        return SCHEDULE_DOUBTFUL;
    }
    SAY("the expression \"%.400s\" never fires in %s", schedule->expression,
        module->zone_name(schedule->zone));
    return SCHEDULE_REFUSED;
}

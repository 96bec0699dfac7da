/* A zone's rules: a list of changes, which GLib reads, and a POSIX rule for later times. */
#ifndef CORE_CALENDAR_ZONE_RULES_H
#define CORE_CALENDAR_ZONE_RULES_H

#include "core/calendar/tz_rule.h"

#include <glib.h>

struct zone_rules {
    GTimeZone *zone; /* NULL if there is only the rule */
    struct tz_rule rule;
    epoch_seconds rule_from; /* FAR_AWAY if there is no rule */
    char *name;
};

/* `name` is as for zone_cache_find. False if there is no such zone. */
bool zone_rules_open(struct zone_rules *rules, const char *name);
void zone_rules_close(struct zone_rules *rules);

/* For an instant before `rule_from`. Slow: GLib does not tell when an offset changes, so this
 * searches. */
struct span zone_rules_span(const struct zone_rules *rules, epoch_seconds instant);

#endif

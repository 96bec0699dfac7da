/* A zone's rules as a list of changes, which GLib reads, and a POSIX rule for the time after them.
 */
#ifndef CORE_CALENDAR_ZONE_RULES_H
#define CORE_CALENDAR_ZONE_RULES_H

#include "core/calendar/tz_rule.h"

#include <glib.h>

struct rules {
    GTimeZone *zone; /* NULL if there is only the rule */
    struct tz_rule rule;
    epoch_seconds rule_from; /* FAR_AWAY if there is no rule */
    char *name;
};

/* `name` is as for zone_cache_find. False if there is no such zone. */
bool zone_rules_open(struct rules *rules, const char *name);
void zone_rules_close(struct rules *rules);

/* For an instant before `rule_from`. Slow: GLib does not tell when an offset changes, so this
 * searches. */
struct span zone_rules_span(const struct rules *rules, epoch_seconds instant);

#endif

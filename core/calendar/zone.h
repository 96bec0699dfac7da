/* Time zones. Any thread may call these. */
#ifndef CORE_CALENDAR_ZONE_H
#define CORE_CALENDAR_ZONE_H

#include "core/calendar/civil.h"

#include <stddef.h>

/* The zones that have been asked for, each read once. They last until it is freed. */
struct zone_cache;
struct zone;

struct zone_cache *zone_cache_new(void);
void zone_cache_free(struct zone_cache *cache);

/* `name` is an IANA name, "UTC", an offset such as "+05:30" or a POSIX rule with its dates, in any
 * letter case; or NULL for the local zone. Returns NULL if there is no such zone. */
struct zone *zone_cache_find(struct zone_cache *cache, const char *name);

const char *zone_name(const struct zone *zone);

struct span zone_span(struct zone *zone, epoch_seconds instant);

/* The first instant at which the zone's clocks read `reading` or later. */
epoch_seconds zone_reach(struct zone *zone, local_seconds reading);

#endif
